import pytest

from conformance.files import UserFileError
from conformance.reporting.report import Verdict
from conformance.runner.known_failures import KnownFailures

CLEAN = "# ours\nwalk.no-root  # on purpose\ncheckpoint.missing unsupported\n"
LISTED = {"walk.no-root": "fail", "checkpoint.missing": "unsupported"}
CLAUSES = ["--clause=walk.no-root", "--clause=default.mode", "--clause=checkpoint.report"]
CLAUSES += ["--hypothesis-profile=quick"]


def read(tmp_path, data):
    (tmp_path / "known.txt").write_bytes(data)
    return KnownFailures.read(tmp_path / "known.txt")


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", " \t\n\n  ").encode(),
        CLEAN.encode("utf-16"),
        ("# nn-conformance known failures, format 1\n" + CLEAN * 2).rstrip().encode(),
    ],
)
def test_an_ordinary_file_reads_like_a_clean_one(tmp_path, data):
    assert read(tmp_path, data).verdicts() == LISTED


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            b"\nload.rolback",
            "line 2: there is no clause 'load.rolback'. Did you mean load.rollback",
        ),
        (b"load.rollback we never do", "Put # before a reason"),
        (b"walk.deep\nwalk.deep unsupported", "both as failing and as unsupported"),
        (b"# nn-conformance known failures, format 2", "Upgrade"),
        (b"# caf\xe9", "not UTF-8"),
        (b"#" * 2**21, "limit"),
    ],
    ids=["typo", "bare reason", "twice", "newer", "encoding", "huge"],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, data, message):
    with pytest.raises(UserFileError, match=message):
        read(tmp_path, data)


def test_the_version_is_read_through_any_kind_of_space(tmp_path):
    header = "# nn-conformance known failures, format 1, SPEC.md 1.1"
    assert read(tmp_path, header.replace(" ", "\xa0").encode()).spec_version == "1.1"


@pytest.mark.parametrize(
    ("header", "version"),
    [
        ("# nn-conformance known failures, format 1 SPEC.md 1.1", "1.1"),
        ("# NN-Conformance known-failures, format 1, spec v1.1", "1.1"),
        ("# nn-conformance known failures, format 1, SPEC.md version 1.1", "1.1"),
        (
            "# nn-conformance known failures, format 1\n"
            "# nn-conformance known failures, format 1, SPEC.md 1.1",
            "1.1",
        ),
        ("# nn-conformance known failures, format 1, for torch 2.14", "1.0"),
        ("# nn-conformance known failures, format 1\n# SPEC.md 1.1 is yet to be adopted", "1.0"),
    ],
)
def test_a_header_that_was_edited_or_merged_keeps_its_version(tmp_path, header, version):
    assert read(tmp_path, header.encode()).spec_version == version


def test_writing_keeps_reasons_and_what_the_run_did_not_judge(tmp_path):
    path = tmp_path / "known.txt"
    known = read(tmp_path, (CLEAN + "walk.deep\nload.shape\n").encode())
    verdicts = {
        "walk.no-root": Verdict("fail", ""),
        "walk.deep": Verdict("pass", ""),
        "load.shape": Verdict("error", ""),
        "walk.cycle": Verdict("fail", "", observed="one\nload.rollback"),
    }
    known.write(path, verdicts, "1.1")
    assert path.read_text().startswith(
        f"# nn-conformance known failures, format 1, SPEC.md 1.0\n{CLEAN}"
    )
    assert KnownFailures.read(path).verdicts() == LISTED | {
        "load.shape": "fail",
        "walk.cycle": "fail",
    }


def test_the_file_holds_a_run_to_exactly_its_failures(run, package, lists_root, tmp_path):
    with_file = [*CLAUSES, "--known-failures=known.txt", "--report=out.json"]
    assert run(lists_root, *CLAUSES, "--write-known-failures=known.txt").status == 1
    done = run(lists_root, *with_file)
    assert done.status == 0
    assert (
        done.verdict("walk.no-root")["verdict"] == "fail" and done.verdict("walk.no-root")["known"]
    )

    mended = run(*with_file)
    assert mended.status == 1 and "walk.no-root is listed as failing, but passes" in mended.output

    (tmp_path / "known.txt").write_text("")
    shrunk = run(package("del save, load"), *with_file, "-n2")
    assert (
        shrunk.status == 1 and "checkpoint.report is unsupported, and not listed" in shrunk.output
    )
