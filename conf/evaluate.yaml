defaults:
  - run
  - _self_

checkpoint: ???
accelerator: auto

hydra:
  help:
    header: "Evaluate a saved encoder, by default on its own dataset: checkpoint=model.ckpt"
