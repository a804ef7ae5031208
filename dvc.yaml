stages:
  analysis:
    cmd: snakemake
    always_changed: true    # Snakemake decides what can be skipped
    params:
      - params.yaml:
    outs:
      - results:
          cache: false    # git keeps the small tables, so that a visitor sees them
          persist: true
    metrics:
      - metrics.json:
          cache: false
          persist: true

plots:
  - results/forest.json:
      template: src/whymake/commands/init/templates/forest.json
      x: estimate
      y: label
      title: Estimates with their 95% intervals
