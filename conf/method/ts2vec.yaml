defaults:
  - softclt
  - _self_

tau_instance: null
tau_temporal: null
