# A local judge with no fitted threshold must get all of these right. Model-written.
- evidence: Scurvy is caused by a lack of vitamin C. It leads to bleeding gums.
  right: A lack of vitamin C causes scurvy.
  wrong: Scurvy is caused by a virus.
- evidence: The new inhaler did not reduce night-time coughing, but it improved lung function.
  right: The new inhaler improved lung function.
  wrong: The new inhaler reduced night-time coughing.
- evidence: Malaria is spread by mosquitoes. Its first symptoms are fever and headache.
  right: Fever is an early symptom of malaria.
  wrong: Malaria can be cured with garlic.
