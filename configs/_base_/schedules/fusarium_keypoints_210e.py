# The Fusarium paper's keypoint training: 210 epochs at 5e-4. The rest is MMPose's top-down recipe.
train_cfg = dict(type="mmspore.BudgetTrainLoop", max_epochs=210)

# Two batches of 32 make the paper's 64, and 1000 batches its 500 warm-up updates.
optim_wrapper = dict(
    type="OptimWrapper", optimizer=dict(type="Adam", lr=5e-4), accumulative_counts=2
)
param_scheduler = [
    dict(type="LinearLR", start_factor=1e-3, by_epoch=False, end=1000),
    dict(type="MultiStepLR", milestones=[170, 200], gamma=0.1, end=210),
]
