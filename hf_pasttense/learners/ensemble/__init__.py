"""Several learners as one: a population of seeds, or a mixture of kinds."""

LEARNERS = {"mixture": "mixture:Mixture", "product": "product:ProductMixture"}
