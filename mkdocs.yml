site_name: tokensieve
site_description: Fast, exact constrained decoding for language models

theme:
  font: false
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: teal }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal }
  features: [content.code.copy, navigation.footer, navigation.tabs]

markdown_extensions:
  - pymdownx.superfences
  - scripts.table_pipes:TablePipes
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false
            docstring_section_style: list
            extensions: [scripts/native_docstrings.py]
            filters: ["!^_"]
            inherited_members: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true

nav:
  - Getting started:
      - index.md
      - start/installing.md
      - start/first-steps.md
      - start/migrating.md
  - Guides:
      - guides/generating.md
      - guides/python-types.md
      - guides/jobs.md
      - guides/chat.md
      - guides/tools.md
      - guides/chat-formats.md
      - guides/composition.md
      - guides/grounded.md
      - guides/diagnosing.md
      - guides/models.md
      - guides/steering.md
      - guides/programs.md
      - guides/lmql.md
  - Hosts:
      - hosts/transformers.md
      - hosts/vllm.md
      - hosts/sglang.md
      - hosts/serving.md
      - hosts/llama-cpp.md
      - hosts/mlx.md
      - hosts/ray.md
      - hosts/matcher.md
      - hosts/authors.md
      - hosts/rust.md
      - hosts/c.md
  - Reference:
      - reference/json-schema.md
      - reference/regex.md
      - reference/grammars.md
      - reference/sql.md
      - reference/llguidance.md
      - reference/structural-tags.md
      - reference/arguments.md
      - reference/vocabulary.md
      - reference/cli.md
      - reference/limits.md
      - reference/storage.md
      - reference/performance.md
      - Python API:
          - reference/api/constraints.md
          - reference/api/masks.md
          - reference/api/generating.md
          - reference/api/steering.md
          - reference/api/programs.md
          - reference/api/errors.md
  - Internals:
      - internals/architecture.md
      - internals/schema.md
      - internals/grammar.md
      - internals/sql.md
      - internals/matching.md
      - internals/decoding.md
      - internals/models.md
      - internals/glossary.md
      - internals/contributing.md
