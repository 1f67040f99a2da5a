from mmspore.apis.train import train
from mmspore.engine.checkpoint.files import read_checkpoint
from mmspore.engine.config.files import read_config


def test_an_epoch_can_count_more_images_than_the_set_has(tiny, fields):
    loop = dict(_delete_=True, type="mmspore.BudgetTrainLoop", max_epochs=2, epoch_images=13)
    best = train(tiny, data=fields, validate=False, cfg_options=dict(train_cfg=loop))
    # Seven batches of two an epoch, where one pass over the eight images would take four.
    assert read_checkpoint(best.with_name("last.pth")).resume["loop"]["_iter"] == 14


def test_fusariums_epochs_count_the_papers_augmented_images():
    for config in ("efficientdet_d0.py", "uniformer_cgs.py"):
        assert read_config(config).train_cfg.epoch_images == 6400
