load_from:
  - python_module:
      module_name: credit_assets.definitions
      location_name: credit_assets
