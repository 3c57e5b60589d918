kind: wandb
project: ${oc.env:WANDB_PROJECT,softclt}
entity: null
name: null
group: null
tags: null
offline: false
