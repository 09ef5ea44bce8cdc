"""Human responses to nonce words: table -> column roles (`layout`) -> trials (`trials`) -> Experiment (`reader`)."""
