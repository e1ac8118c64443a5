site_name: thalweg
site_description: Minimise functions that are noisy, expensive or have no derivative.
use_directory_urls: false  # so that the pages also open from disk

theme:
  name: material
  font: false  # the reader's own fonts, so that nothing is fetched
  palette:
    primary: teal
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

hooks: [tools/repository_pages.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [tools/shared_descriptions.py]
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_source: false
            filters: ["!^_"]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

not_in_nav: /repository-*

nav:
  - Home: index.md
  - Minimise:
      - tutorial.md
      - Keywords and stops: running.md
      - spaces.md
      - results.md
      - goals.md
      - Tuning a program: command.md
      - angles.md
      - engines.md
  - Calibrate:
      - calibrate.md
      - observations.md
  - Plan experiments:
      - campaigns.md
      - spreadsheets.md
  - Tune a model:
      - tuning.md
      - integrations.md
      - pytorch.md
  - Fit:
      - fitting.md
      - laplace.md
      - gp.md
  - Solve:
      - newton.md
      - newton-functions.md
      - newton-distributions.md
  - Methods:
      - methods.md
      - gp-newton.md
      - bayesian.md
      - spsa.md
      - variational.md
      - idea.md
  - Reference:
      - studies.md
      - parallel.md
      - plots.md
      - migrating.md
      - performance.md
      - limits.md
      - api.md
      - study-format.md
      - architecture.md
