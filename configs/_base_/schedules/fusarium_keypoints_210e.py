# The Fusarium paper's keypoint training: 210 epochs at 5e-4. The rest is MMPose's top-down recipe.
# An epoch is the spores of its 6,400 augmented images; epoch_images=None makes it one pass.
train_cfg = dict(type="mmspore.BudgetTrainLoop", max_epochs=210, epoch_images=6400)

# Two batches of 32 make the paper's 64.
optim_wrapper = dict(
    type="OptimWrapper", optimizer=dict(type="Adam", lr=5e-4), accumulative_counts=2
)
auto_scale_lr = dict(enable=False, base_batch_size=64)
param_scheduler = [
    dict(type="LinearLR", start_factor=1e-3, end=2, convert_to_iter_based=True),
    dict(type="MultiStepLR", milestones=[170, 200], gamma=0.1, end=210),
]
