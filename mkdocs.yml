# `make docs` gathers the pages, and all that they link to, in build/pages.
site_name: tfaudio_data
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false
strict: true
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
hooks: [docs/reference.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: {warnings: false}
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_if_no_docstring: false
            merge_init_into_class: true
            separate_signature: true
            show_signature_annotations: true
            filters: ["!^_"]
nav:
  - README.md
  - Tasks:
      - docs/tasks/recognition.md
      - docs/tasks/classification.md
      - docs/tasks/tagging.md
      - docs/tasks/events.md
      - docs/tasks/enhancement.md
      - docs/tasks/scores.md
      - docs/tutorials.md
  - Data:
      - docs/formats.md
      - docs/codecs.md
      - docs/corpus.md
      - docs/packing.md
      - docs/object_storage.md
      - docs/file_cache.md
  - Batches:
      - docs/pipeline.md
      - docs/features.md
      - docs/labels.md
      - docs/targets.md
      - docs/augmentation.md
      - docs/buckets.md
      - docs/ops.md
  - Training and serving:
      - docs/keras.md
      - docs/backends.md
      - docs/scaling.md
      - docs/planning.md
      - docs/export.md
      - docs/testing.md
      - graphs/README.md
  - reference.md
  - The project:
      - docs/migrating.md
      - docs/performance.md
      - benchmarks/README.md
      - docs/development.md
      - CHANGELOG.md
