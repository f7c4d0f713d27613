site_name: bayesbed
site_description: Hospital bed occupancy forecasts, with uncertainty that a planner can trust
use_directory_urls: false  # so that site/index.html opens without a server
exclude_docs: tools/
hooks: [docs/tools/repository_links.py, docs/tools/keyword_tables.py]
watch: [bayesbed]

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from the network
extra_css: [site.css]

validation:
  anchors: warn
  absolute_links: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # the anchors that GitHub makes

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            show_if_no_docstring: true
            docstring_options: {warn_missing_types: false}

nav:
  - Start:
      - Overview: index.md
      - install.md
      - tutorial.md
  - Using it:
      - input-files.md
      - weekly-routine.md
      - outputs.md
      - morning-job.md
      - planning.md
      - backtests.md
  - Reference:
      - commands.md
      - api.md
      - specifications.md
      - run-format.md
      - glossary.md
  - How it works:
      - model.md
      - beds.md
      - outside-members.md
      - averaging.md
      - pretrained.md
      - structural.md
      - search.md
      - cluster.md
      - studies.md
      - benchmarks.md
      - architecture.md
