site_name: tsvmopt
site_description: Declare a twin support vector machine, solve it with any solver, certify the answer

# The site opens from the disk and asks the network for nothing.
use_directory_urls: false
exclude_docs: |
  /figures/
  /hooks/

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

extra_css: [site.css]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

hooks:
  - docs/hooks/commands.py
  - docs/hooks/mathematics.py
  - docs/hooks/sources.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_if_no_docstring: true
            separate_signature: true
            members_order: source
            filters: ["!^_"]

markdown_extensions:
  - pymdownx.arithmatex:
      generic: true
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

nav:
  - Start here:
      - Overview: index.md
      - tutorials/declare-a-variant.md
      - tutorials/compare-solvers.md
      - tutorials/verify-a-derivation.md
      - from-matlab-or-cvxpy.md
  - Modelling:
      - declaring.md
      - templates.md
      - functions.md
      - estimators.md
      - searching.md
      - derivation.md
      - checking.md
  - Solving:
      - solvers.md
      - kernels.md
      - nonconvex.md
      - screening.md
      - certificate.md
  - Data and experiments:
      - command-line.md
      - data-files.md
      - saved-models.md
      - studies.md
  - Built-in models:
      - models/index.md
      - models/twins.md
      - models/projections.md
      - models/robust.md
      - models/regressors.md
      - models/clusterers.md
      - models/sets.md
      - models/gallery.md
  - Measurements:
      - performance.md
      - solver-study.md
      - papers.md
  - Reference:
      - api.md
      - command-options.md
      - limits.md
  - Extending:
      - adding-a-loss.md
      - adding-a-template.md
      - adding-a-solver.md
      - contributing.md
      - architecture.md
