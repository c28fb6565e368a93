import io
import tarfile

import numpy as np
import pytest
from scipy.io import savemat

from grid_pipeline.errors import GridError
from grid_pipeline.sources.image_archives import look, read_pictures

RED_TRUCK = bytes([9]) + bytes([255]) * 1024 + bytes(2048)


def archive(path, **members):
    with tarfile.open(path, "w:gz") as file:
        for name, content in members.items():
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}.bin")
            member.size = len(content)
            file.addfile(member, io.BytesIO(content))
    return path


def svhn(path, digits=(10, 3)):
    pixels = np.zeros((32, 32, 3, len(digits)), np.uint8)
    pixels[5, 7, 2, 1] = 200
    savemat(path, {"X": pixels, "y": np.array(digits)[:, None]})
    return path


def test_cifar_records_are_a_label_then_three_planes(tmp_path):
    path = archive(tmp_path / "c.tar.gz", data_batch_1=RED_TRUCK * 2, test_batch=RED_TRUCK)
    pictures = read_pictures(path)
    assert pictures.pixels.mean(axis=(0, 2, 3)).tolist() == [255, 0, 0]
    assert pictures.labels.tolist() == [9, 9, 9]
    assert pictures.is_test.tolist() == [False, False, True]
    assert "CIFAR-10" in look(path)


def test_the_real_cifar_subset_is_even(real_data):
    pictures = read_pictures(real_data / "images/cifar-10-binary-subset.tar.gz")
    assert np.bincount(pictures.labels[pictures.is_test]).tolist() == [200] * 10
    assert np.bincount(pictures.labels[~pictures.is_test]).tolist() == [1000] * 10


def test_svhn_is_brought_to_channel_first_with_ten_as_zero(tmp_path):
    path = svhn(tmp_path / "test_32x32.mat")
    pictures = read_pictures(path)
    assert np.argwhere(pictures.pixels).tolist() == [[1, 2, 5, 7]]
    assert pictures.labels.tolist() == [0, 3]
    assert pictures.is_test.all()
    assert look(path) == "SVHN, 2 test images"


def cut_short(path, size):
    path.write_bytes(path.read_bytes()[:size])
    return path


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda at: cut_short(archive(at / "bad", data_batch_1=RED_TRUCK), 0), "not an archive"),
        (lambda at: cut_short(archive(at / "bad", data_batch_1=RED_TRUCK), 90), "cut short"),
        (lambda at: archive(at / "bad", other=RED_TRUCK), "holds no data_batch"),
        (lambda at: archive(at / "bad", test_batch=RED_TRUCK[:-1]), "middle of an image"),
        (lambda at: archive(at / "bad", test_batch=RED_TRUCK[1:] + b"0"), "label above 9"),
        (lambda at: svhn(at / "bad.mat"), "which part"),
        (lambda at: svhn(at / "bad_train.mat", digits=(0, 1)), "from 1 to 10"),
        (lambda at: cut_short(svhn(at / "bad_train.mat"), 20), "MATLAB"),
        (lambda at: cut_short(svhn(at / "bad_train.mat"), 3000), "lacks X"),
    ],
)
def test_a_wrong_file_is_refused_by_name_and_cause(tmp_path, make, cause):
    with pytest.raises(GridError, match=f"bad.*{cause}"):
        read_pictures(make(tmp_path))
