extends: humanlike
parts:
  - temperature: 4
  - extends: humanlike_network
    members: 2
    temperature: 4
  - extends: gcm
    weight: 2
