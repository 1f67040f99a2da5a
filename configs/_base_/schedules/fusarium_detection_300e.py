# The Fusarium paper's detector training: 300 epochs at 4e-4. It names no optimiser or decay.
# An epoch is its 6,400 augmented images; epoch_images=None makes it one pass over yours.
train_cfg = dict(type="mmspore.BudgetTrainLoop", max_epochs=300, epoch_images=6400)

# Four batches of 8 make the paper's 32. On a large GPU, use one batch of 32.
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=4e-4, weight_decay=0.05),
    paramwise_cfg=dict(norm_decay_mult=0, bias_decay_mult=0, bypass_duplicate=True),
    clip_grad=dict(max_norm=10),
    accumulative_counts=4,
)
auto_scale_lr = dict(enable=False, base_batch_size=32)
param_scheduler = [
    dict(type="LinearLR", start_factor=1e-3, end=5, convert_to_iter_based=True),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, end=300, convert_to_iter_based=True),
]
