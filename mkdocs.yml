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
  - Start:
      - tutorial.md
      - methods.md
      - results.md
      - idea.md
  - Running a search:
      - Keywords and stops: running.md
      - spaces.md
      - calibrate.md
      - goals.md
      - campaigns.md
      - tuning.md
      - studies.md
      - study-format.md
      - parallel.md
      - plots.md
  - The command:
      - Tuning a program: command.md
      - observations.md
      - spreadsheets.md
      - engines.md
  - Methods:
      - gp-newton.md
      - bayesian.md
      - spsa.md
      - angles.md
      - variational.md
  - Derivatives and models:
      - newton.md
      - newton-functions.md
      - newton-distributions.md
      - fitting.md
      - laplace.md
      - gp.md
  - Other libraries:
      - integrations.md
      - pytorch.md
      - migrating.md
  - Reference:
      - performance.md
      - limits.md
      - api.md
      - architecture.md
