extends: base_typeirr
stages: [4, 10]
