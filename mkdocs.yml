site_name: melonwood
site_description: Fast trees and forests on tables as they are, and an honest verdict on which is better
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
  - tutorial.md
  - How to:
      - how-to/compare.md
      - how-to/dates.md
      - how-to/costs.md
      - how-to/top.md
      - how-to/intervals.md
      - how-to/weights.md
      - how-to/rare-classes.md
      - how-to/several-targets.md
      - how-to/sparse.md
      - how-to/explain.md
      - how-to/reasons.md
      - how-to/rules.md
      - how-to/deploy.md
      - how-to/outliers.md
      - how-to/score.md
      - how-to/files.md
      - how-to/columns.md
      - how-to/clusters.md
      - from-scikit-learn.md
  - Methods:
      - methods/boosting.md
      - methods/forests.md
      - methods/intervals.md
      - methods/trees.md
      - methods/linear.md
      - methods/information.md
      - methods/importance.md
      - methods/isolation.md
      - methods/drift.md
      - methods/imbalance.md
      - methods/evaluation.md
      - methods/measures.md
      - methods/tests.md
  - Reference:
      - api.md
      - commands.md
      - model-format.md
      - limits.md
      - benchmarks.md
      - architecture.md
