# Where the sources of the open lexicon mislead. These entries are model-labelled.

# Not verbs, inflected forms listed as verbs, or without a single past.
left_out: [adequate, be, beware, bungling, candidate, consisted, disproportionate, effeminate, fee, intricate,
  inverse, joyride, legate, login, obdurate, outbreak, outgo, particulate, placer, precise, proportionate, psyche,
  silicate, synapse, transverse, worse, wrought, daylight, landslide, overdrive, palate, template,
  complex, intermediate, invalid, lightning, minute, triplicate, may, must, ought, shall]

# Pasts that are archaic, misspelled or not pasts. Several would take their frequency from a common noun.
dropped_pasts: [bended, blent, blest, bust, chid, chidded, crew, forbad, girt, grinded, hove, inlayed, mown,
  overlayed, payed, plead, shitted, staid, stove, teared, throve, torpedoes, waked, winded, unbended, forewent,
  foreswore, flied, costed, could, would]

# Pasts that the verb table lacks.
added_pasts: {can: canned, will: willed, forego: forewent, sneak: snuck, torpedo: torpedoed}

# The verb's reading, where the dictionary has several or only the noun's, or its past belongs to another word.
stems:
  annex: ənɛks
  attribute: ətrɪbjut
  bath: bæθ
  blouse: blaʊz
  bow: baʊ
  certificate: sərtɪfɪkeɪt
  combat: kəmbæt
  commune: kəmjun
  compartment: kəmpɑrtmɛnt
  conglomerate: kənglɑməreɪt
  contract: kəntrækt
  cost: kɔst
  curate: kjʊreɪt
  distribute: dɪstrɪbjut
  disuse: dɪsjuz
  dowse: daʊz
  engineer: ɛnʤənɪr
  extract: ɪkstrækt
  fragment: frægmɛnt
  instrument: ɪnstrəmɛnt
  internationalize: ɪntərnæʃənəlaɪz
  lead: lid
  legitimate: ləʤɪtəmeɪt
  live: lɪv
  marvel: mɑrvəl
  misconduct: mɪskəndʌkt
  misread: mɪsrid
  mitre: maɪtər
  mushroom: mʌʃrum
  outshine: aʊtʃaɪn
  pal: pæl
  pigment: pɪgmɛnt
  project: prəʤɛkt
  proofread: prufrid
  read: rid
  reread: ririd
  resound: rizaʊnd
  reuse: rijuz
  scythe: saɪð
  sediment: sɛdəmɛnt
  segue: sɛgweɪ
  sky: skaɪ
  snarl: snɑrl
  sow: soʊ
  tear: tɛr
  tinge: tɪnʤ
  welsh: wɛlʃ
  wind: waɪnd

# Irregular pasts that the dictionary lacks, or whose first reading is another word's.
pasts:
  alit: əlɪt
  besought: bisɔt
  bought: bɔt
  caught: kɔt
  cost: kɔst
  dove: doʊv
  leant: lɛnt
  misread: mɪsrɛd
  proofread: prufrɛd
  read: rɛd
  reread: rirɛd
  shat: ʃæt
  spelt: spɛlt
  spoilt: spɔɪlt
  wound: waʊnd
