# Which learner is most like people? Each is trained on each experiment's own lexicon.
recipes: [humanlike, humanlike_network, gcm, mgl, maxent, tolerance]
tune: true
experiments:
  - albright-hayes-2003
  - racz-2020
  - sigmorphon-2021-eng
  - sigmorphon-2021-deu
  - sigmorphon-2021-nld
  - mccurdy-2020
  - racz-2024-harmony
  - racz-2024-levelling
  - racz-2024-deletion
  - hayes-2009
  - albright-2001
  - linzen-2013
