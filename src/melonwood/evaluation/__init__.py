"""Cross-validating models, and saying what the results do and do not show.

The sub-packages are the stages of a comparison, and each imports only those before it:

- `leaks` finds identifiers, copied rows and columns that give the target away.
- `setup` checks the arguments into a `Task`, and plans the `Design` of its splits.
- `scoring` holds `Predictions`, and the registry of metrics.
- `running` puts models and baselines through the splits, which gives a `Trial` for each.
- `conclusion` tests that `Experiment`, chooses a model, and words the `Comparison`.
- `external` takes another tool's predictions in place of fits.
"""
