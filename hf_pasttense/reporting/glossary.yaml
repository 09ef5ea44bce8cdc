# What the pages explain. A term is listed on a page whose text matches its `pattern`, or else contains its name.
terms:
  rho:
    pattern: \brho\b
    text: >-
      Spearman's rank correlation between a learner's scores and people's responses. It is 1 if both put the forms in
      the same order, and 0 if the orders are unrelated. It is computed within each type of form and then averaged, so
      a learner gains nothing by knowing only which type people prefer overall.
  rho_controlled:
    text: >-
      rho after removing what the controls explain (a partial rank correlation). By default they are the form's change
      and length, the baseline, and the factors that the experiment manipulated. It is near 0 if a learner adds nothing
      to them.
  type of form:
    pattern: \btypes? of form|\brho\b
    text: The forms that make the same kind of change to their stems, such as all regular pasts or all plurals in -en.
  noise ceiling:
    pattern: ceiling
    text: >-
      About the highest rho that any learner could reach, given how much the participants disagree. It is estimated from
      the agreement between random halves of them, and so is unknown where only their means are available.
  baseline:
    text: >-
      A model that knows only how many words of the lexicon make each change. A learner that does not beat it has shown
      no use of what a stem sounds like.
  dev and test halves:
    pattern: \b(test|dev) hal|-(test|dev)\b
    text: >-
      Each named experiment's stems are split in two. Settings may be chosen on the dev half. The test half is for
      reporting, since a fit to the stems that settings were chosen on is too high.
  95% interval:
    pattern: 95%
    text: >-
      The range in square brackets, or the bar in a figure. It shows how far a result would move with another sample of
      stems or test words. A difference is clear if its interval excludes 0 or, where a table gives p, if p is below
      0.05.
  Holm:
    text: A correction that keeps the chance of any false "clear" among several comparisons at 5%.
  condition:
    pattern: \bconditions?\b
    text: One learner with one set of settings and training words. Its runs differ only in their seed and their fold.
  seed:
    pattern: \bseeds?\b
    text: The number that fixes a run's random choices. Runs with different seeds are like different participants.
  relative:
    pattern: a relative
    text: A training word of the same family as a test word, as think is of rethink. Families are rule-derived.
  over-regularisation rate:
    text: >-
      Answers such as goed and wented, as a percentage of these and the right answers to known irregulars (Marcus et
      al. 1992).
  forced labels:
    pattern: forced
    text: A model that predicts a verb's label before its form is given the true label instead.
  r and ρ:
    pattern: Pearson
    text: >-
      Pearson's r relates a learner's probabilities to how often people produce each form. Spearman's ρ relates them to
      people's ratings. Each is computed within one type of form.
  estimator:
    pattern: top-k sampling
    text: >-
      How a form's probability is measured: exactly, as its share of five samples (top-k sampling, which the paper
      describes), or as its share of the five best forms.

# The parts of the names of the paper's conditions. `data.lexicons.axes` describes the frequency conditions.
condition_parts:
  base: The model predicts only the past tense.
  labelreg: It first predicts whether the verb is regular or irregular.
  labelvc: It first predicts the verb's class, such as vowel change.
  label2: It first predicts both labels.
  copy: It can copy a sound straight from the stem (a pointer-generator).

# The built-in recipes whose settings were chosen with people's responses in view.
tuning:
  humanlike: >-
    Tuned: its settings were chosen to fit people on the dev halves. Some began as leads found on all stems of
    albright-hayes-2003 and racz-2020, so those two test halves are not untouched.
  humanlike_network: "Tuned: its settings were chosen to fit people on the dev halves."
  gcm: Its settings follow a published model, whose authors tuned it to the people of racz-2020.

experiments:
  albright-hayes-2003: English past tenses of nonce verbs, such as spling.
  racz-2020: English regular and irregular past tenses of nonce verbs.
  sigmorphon-2021-eng: English past tenses of nonce verbs.
  sigmorphon-2021-deu: German past participles of nonce verbs.
  sigmorphon-2021-nld: Dutch past tenses of nonce verbs.
  mccurdy-2020: German plurals of nonce nouns.
  racz-2024-harmony: Hungarian vowel harmony, with a back or a front suffix on nonce nouns.
  racz-2024-levelling: Hungarian first-person -k or -m on nonce verbs.
  racz-2024-deletion: Hungarian nonce verbs that keep or delete a stem vowel.
  hayes-2009: Hungarian dative -nak or -nek on nonce nouns.
  albright-2001: Spanish nonce verbs whose stressed vowel may become a diphthong.
  linzen-2013: The Russian preposition s or so before nonce nouns.

tasks:
  rating: rated each form
  production: produced a form for each stem
  choice: chose between forms of each stem

files:
  comparison.json: Every result on this page.
  trials.csv: A row for each response, with the learners' scores, for regression.
  forms.csv: A row for each form, with the mean response and the learners' scores.
  participants.csv: Each participant's fit to each learner.
  methods.md: A methods paragraph.
  references.bib: BibTeX entries for the learners and the data.
  LICENSE.txt: The terms of the experiment's data.
  figures.json: Every run's results, from which pasttense report rebuilds this page.
  leaderboard.json: Each learner's fit to each experiment.
  runs.csv: A row for each run and experiment.
  items.csv: A row for each test item of each run.
  nonce_forms.csv: A row for each nonce form of each run.
  curves.csv: A row for each probe of each run.
  stages.csv: A row for each stage of each run.
  paths.csv: A row for each irregular of each run, with its outcome at each stage.
