# The YOLO family's default recipe, for batches of 16: one update for every 64 images.
train_cfg = dict(type="mmspore.BudgetTrainLoop", max_epochs=100)

# The recipe sums the gradients of its four batches, and mmengine averages them. These values
# give the same updates as its rate of 0.01, decay of 5e-4 and clip at 10.
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=0.01 * 4, momentum=0.937, nesterov=True, weight_decay=5e-4 / 4),
    paramwise_cfg=dict(norm_decay_mult=0, bias_decay_mult=0),
    clip_grad=dict(max_norm=10 / 4),
    accumulative_counts=4,
)
auto_scale_lr = dict(enable=False, base_batch_size=64)
param_scheduler = [
    dict(type="LinearLR", start_factor=1e-3, end=3, convert_to_iter_based=True),
    dict(type="LinearLR", start_factor=1, end_factor=0.01, end=100, convert_to_iter_based=True),
]

# Decay 0.9999 · (1 - exp(-updates / 2000)). The hook counts batches, not updates.
custom_hooks = [
    dict(
        type="EMAHook",
        ema_type="mmspore.FusedEMA",
        momentum=1e-4,
        gamma=2000 * 4,
        interval=4,
        update_buffers=True,
        priority=49,
    )
]
