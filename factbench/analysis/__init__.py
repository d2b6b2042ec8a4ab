"""Pure functions of run folders: scores, rankings, agreement. No model is loaded here."""
