# Training that gets far in some hundreds of steps: Muon, no accumulation and no averaged weights.
# The budget fits this schedule to its steps.
options = dict(
    train_cfg=dict(
        _delete_=True, type="mmspore.BudgetTrainLoop", max_iters=1000, val_interval=1000
    ),
    optim_wrapper=dict(
        _delete_=True,
        optimizer=dict(
            type="mmspore.Muon", lr=0.01, betas=(0.9, 0.99), weight_decay=0.05, fused=True
        ),
    ),
    param_scheduler=[
        dict(type="LinearLR", start_factor=0.02, by_epoch=False, end=50),
        dict(type="LinearLR", start_factor=1, end_factor=0.01, by_epoch=False, begin=500),
    ],
    custom_hooks=None,
    # Networks this narrow gain nothing from bfloat16, and their figures would depend on the CPU.
    amp=False,
)
