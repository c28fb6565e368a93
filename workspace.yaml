load_from:
  - python_module:
      module_name: grid_pipeline.definitions
      location_name: grid_pipeline
