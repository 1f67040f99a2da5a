# The rice paper's 100 epochs in batches of 16, for its ImageNet-pretrained baselines. It gives
# them no settings, and its own Adam at 0.01 is meant for weights that start at random.
train_cfg = dict(type="mmspore.BudgetTrainLoop", max_epochs=100)

# Four batches of 4. These networks have no BatchNorm that learns, so only memory is affected.
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=1e-4, weight_decay=0.05),
    paramwise_cfg=dict(norm_decay_mult=0, bias_decay_mult=0),
    clip_grad=dict(max_norm=10),
    accumulative_counts=4,
)
auto_scale_lr = dict(enable=False, base_batch_size=16)
param_scheduler = [
    dict(type="LinearLR", start_factor=1e-3, end=3, convert_to_iter_based=True),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, end=100, convert_to_iter_based=True),
]
