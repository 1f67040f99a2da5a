default_hooks = dict(
    logger=dict(type="mmspore.ProgressHook", interval=200),
    param_scheduler=dict(type="mmspore.ScheduleHook"),
    checkpoint=dict(type="mmspore.CheckpointHook"),
)
log_processor = dict(window_size=50, by_epoch=False)
env_cfg = dict(dist_cfg=dict(backend="nccl"))
visualizer = dict(type="Visualizer", vis_backends=[dict(type="LocalVisBackend")])
log_level = "INFO"
randomness = dict(seed=0)

# None chooses half precision where the hardware has it. `compile` takes True, or the arguments of
# torch.compile. `tuned_gpu` adds CUDA graphs, which have not yet run on a card.
amp = None
compile = False
tuned_gpu = False

# A checkpoint, its URL or the name of a shipped model, to fine-tune.
load_from = None
