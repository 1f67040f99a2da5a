# --minutes and --steps stretch or shrink this whole shape.
train_cfg = dict(type="mmspore.BudgetTrainLoop", max_iters=5000, val_interval=1000)
optim_wrapper = dict(
    optimizer=dict(type="mmspore.Muon", lr=5e-3, betas=(0.9, 0.99), weight_decay=0.05, fused=True),
    clip_grad=dict(max_norm=10, foreach=True),
)
auto_scale_lr = dict(enable=False, base_batch_size=16)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.02, by_epoch=False, begin=0, end=150),
    dict(type="LinearLR", start_factor=1, end_factor=0.005, by_epoch=False, begin=1500),
]
