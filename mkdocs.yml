site_name: melonwood
site_description: Fast boosting, forests and trees for tables, with an honest verdict on which is better
strict: true
theme:
  name: readthedocs
  highlightjs: false

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - tables
  - fenced_code

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options:
              warn_unknown_params: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true

nav:
  - index.md
  - how-to/deploy.md
  - from-scikit-learn.md
  - Choose a model:
      - how-to/compare.md
      - how-to/costs.md
      - how-to/top.md
      - how-to/dates.md
      - how-to/weights.md
      - how-to/rare-classes.md
      - how-to/monotone.md
      - how-to/score.md
  - Predict and explain:
      - how-to/predict.md
      - how-to/reasons.md
      - how-to/intervals.md
      - how-to/explain.md
      - how-to/rules.md
      - how-to/export.md
      - how-to/outliers.md
  - Your data:
      - how-to/files.md
      - how-to/columns.md
      - how-to/sparse.md
      - how-to/several-targets.md
      - how-to/clusters.md
  - Methods:
      - tutorial.md
      - methods/trees.md
      - methods/forests.md
      - methods/boosting.md
      - methods/linear.md
      - methods/isolation.md
      - methods/evaluation.md
      - methods/time.md
      - methods/leaks.md
      - methods/measures.md
      - methods/tests.md
      - methods/imbalance.md
      - methods/importance.md
      - methods/intervals.md
      - methods/drift.md
      - methods/information.md
  - Reference:
      - commands.md
      - api.md
      - model-format.md
      - limits.md
      - benchmarks.md
      - architecture.md
