site_name: vedute
strict: true
exclude_docs: "*.py"
use_directory_urls: false  # so that the pages open from a folder, with no server

theme:
  name: material
  font: false  # the theme would load its fonts from Google
  features: [content.code.copy, navigation.footer, navigation.tabs]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: black}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: black}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_labels: false
            show_root_full_path: false
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false

nav:
  - Start:
      - Install: index.md
      - tutorial.md
      - glossary.md
  - Guide:
      - guide/mining.md
      - guide/views.md
      - web.md
      - guide/search.md
      - guide/words.md
      - guide/places.md
      - guide/themes.md
      - guide/stacks.md
      - guide/collections.md
      - guide/exports.md
      - guide/datasets.md
      - guide/xmp.md
      - guide/colmap.md
      - guide/commons.md
      - guide/flickr.md
      - guide/compress.md
      - guide/cluster.md
      - guide/own-methods.md
      - guide/evaluate.md
      - guide/vectors.md
      - guide/shapes.md
  - Reference:
      - reference/interfaces.md
      - reference/settings.md
      - reference/photos.md
      - reference/metadata.md
      - reference/format.md
      - Python:
          - reference/python.md
          - reference/collection.md
          - reference/vectors.md
          - reference/shapes.md
  - Methods:
      - methods/decoding.md
      - methods/matching.md
      - methods/rankings.md
      - methods/stacks.md
      - methods/search.md
      - methods/places.md
      - methods/embeddings.md
      - methods/dissertation.md
      - methods/vectors.md
      - methods/shapes.md
  - Measurements:
      - measurements/index.md
      - measurements/speed.md
      - measurements/scale.md
      - measurements/matching.md
      - measurements/views.md
      - measurements/stacks.md
      - measurements/search.md
      - measurements/words.md
      - measurements/places.md
      - measurements/datasets.md
      - measurements/embeddings.md
      - measurements/web.md
      - measurements/faults.md
      - measurements/dissertation.md
      - measurements/vectors.md
      - measurements/shapes.md
  - architecture.md
