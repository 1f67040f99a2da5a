# SimpleBaseline (Xiao et al., ECCV 2018), which the Fusarium paper left for later: MMPose's
# ResNet-50 and three deconvolutions, from scratch like the paper's own keypoint model.
_base_ = "../_base_/models/heatmaps.py"

model = dict(backbone=dict(type="ResNet", depth=50), head=dict(in_channels=2048))
