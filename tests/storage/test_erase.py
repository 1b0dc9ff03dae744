"""A family withdraws its consent."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from corpora import edit_rows, orfkit, speech, write_wav

from orfkit import pipeline
from orfkit.cache import FeatureCache, OrfkitError

HERS = ["0004", "0005", "0006", "0007"]


def on_disk():
    return b"".join(path.read_bytes() for path in Path("work").rglob("*") if path.suffix in (".h5", ".json"))


def traces(cache, id):
    copy = cache.descriptors(id, 1).values[40].tobytes()
    return [
        cache.pooled(1)[cache.ids.index(id)].tobytes(),
        cache.contour(id, "bands").values[40].tobytes(),
        copy,
    ]


def test_every_version_and_copy_goes_and_the_others_stay_as_they_were(rated, tmp_path):
    pipeline.extract(
        edit_rows(rated, lambda i, row: {"text": "Her own words" if i == 5 else "a b"}), augment=1
    )
    marks = [*traces(FeatureCache(), "0005"), b"s01", b"audio/0005", b"Her own"]
    write_wav(rated.parent / "audio/0005.wav", speech(60, 1.2))
    pipeline.extract()
    marks += traces(FeatureCache(), "0005")
    before = FeatureCache(shutil.copytree("work/cache", "before"))
    run = pipeline.train(out=tmp_path / "elsewhere/run")
    report = pipeline.score(rated.parent / "audio/0005.wav", scorer=run.path, out="report")
    assert all(mark in on_disk() for mark in marks)

    result = orfkit("erase", "--speaker", "S01")
    assert (
        result.returncode == 0
        and str(run.path) in result.stdout
        and str(report.path.resolve()) in result.stdout
    )
    assert not any(mark in on_disk() for mark in marks)
    after = FeatureCache()
    assert after.ids == [id for id in before.ids if id not in HERS] and pipeline.info(verify=True)
    assert after.measures.equals(before.measures.loc[after.ids])
    assert after.functionals.equals(before.functionals.loc[after.ids])
    for id in after.ids:
        assert traces(after, id) == traces(before, id) and after.spoken(id).equals(before.spoken(id))
        assert after.words(id).equals(before.words(id))
        np.testing.assert_array_equal(after.frames(id, 2), before.frames(id, 2))
        np.testing.assert_array_equal(after.word_vectors(id, 2), before.word_vectors(id, 2))


def test_a_manifest_that_still_lists_her_does_not_bring_her_back(rated):
    pipeline.erase(id=HERS[:2])
    (rated.parent / "audio/0004.wav").unlink()
    assert len(pipeline.train().evaluation.predictions) == 46
    assert pipeline.extract().extracted == 0 and b"0004.wav" not in on_disk() and b"0005.wav" not in on_disk()


def test_frames_that_were_elsewhere_are_named_and_cleaned_on_their_return(rated):
    key = FeatureCache().listing.keys["0004"].encode()
    Path("work/cache/frames").rename("server")
    assert len(pipeline.erase(speaker="s01").shards) == 1
    Path("server").rename("work/cache/frames")
    pipeline.extract()
    assert not any(key in path.read_bytes() for path in Path("work/cache").rglob("*.h5"))
    assert len(FeatureCache().frames("0008", 1))


@pytest.mark.parametrize("renames", [1, 3, 4])
@pytest.mark.parametrize("finish", [lambda: pipeline.erase(speaker="s01"), lambda: pipeline.extract()])
def test_an_erasure_survives_a_kill(rated, renames, finish):
    mark = FeatureCache().pooled(1)[5].tobytes()
    code = (  # kill -9 just before the rename after that many
        "import itertools, os, sys; from orfkit.pipeline import erase; count = itertools.count(); "
        f"sys.addaudithook(lambda event, _: event == 'os.rename' and next(count) == {renames} "
        "and os.kill(os.getpid(), 9)); erase(speaker='s01')"
    )
    assert subprocess.run([sys.executable, "-B", "-c", code]).returncode == -9
    assert not set(HERS) & set(FeatureCache().ids)
    finish()
    assert len(FeatureCache().pooled(1)) == 44 and mark not in on_disk() and b"s01" not in on_disk()


def test_two_children_with_one_id_are_told_apart(tiny):
    for number, name in enumerate(("3a", "3b")):
        write_wav(f"{name}/01.wav", speech(number))
        write_wav(f"{name}/02.wav", speech(number + 2))
        pipeline.extract(name, model=tiny)
    with pytest.raises(OrfkitError, match=r"(?s)several recordings.*3a/01\.wav.*3b/01\.wav"):
        pipeline.erase(id="01")
    pipeline.erase(file="3b/01.wav")
    assert FeatureCache().ids == ["02"]
    assert pipeline.extract("3a").extracted == 0 and FeatureCache().ids == ["01", "02"]


def test_she_is_found_by_the_manifest_as_it_is_now_and_with_no_audio(rated):
    pipeline.extract(edit_rows(rated, lambda i, row: {"file": "lost.wav"} if i == 4 else {}))
    edit_rows(rated, lambda i, row: {"speaker": {0: "s01", 5: "s00"}.get(i, row["speaker"])})
    assert list(pipeline.erase(speaker="s01").erased.values()) == [["0000", "0004", "0006", "0007"]]
    pipeline.extract()
    assert b"s01" not in on_disk() and "0005" in FeatureCache().ids


def test_she_is_found_after_her_audio_was_listed_without_speakers(rated):
    pipeline.extract(rated.parent)
    assert pipeline.erase(speaker="s01").has_unnamed_recordings and len(FeatureCache()) == 44


def test_a_misspelt_name_erases_nothing(rated):
    with pytest.raises(OrfkitError, match="no speaker 's1', so nothing was erased"):
        pipeline.erase(speaker=["s01", "s1"])
    assert len(FeatureCache()) == 48
