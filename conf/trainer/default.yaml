max_steps: null # 200, or 600 for more than 100,000 values
batch_size: 8 # for all ranks together
max_length: 3000 # longer series are cut into windows
accelerator: auto # or cpu, gpu
devices: 1
num_nodes: 1
precision: 32 # or bf16
cuda_graphs: false
log_every: 10
checkpoint_every: 100
