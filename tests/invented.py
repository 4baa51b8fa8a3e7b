"""Invented records in the layouts of MuSiQue and HotpotQA."""

import json


def musique(i, hops=2, **changes):
    titles = [
        f"Isle {i} Alpha",
        f"Isle {i} Beta",
        f"Isle {i} Gamma",
        f"Isle {i} Delta",
        "Tolvey",
        "Orrin",
        "Maske",
    ]
    answers = [f"Wren{i}x{step}" for step in range(hops)]
    return {
        "id": f"{hops}hop__{i}",
        "question": f"Which secret bird is number {i} of {hops}?",
        "answer": answers[-1],
        "answer_aliases": [],
        "answerable": True,
        "question_decomposition": [
            {"id": 1000 * hops + 10 * i + s, "answer": a} for s, a in enumerate(answers)
        ],
        "paragraphs": [
            {
                "idx": k,
                "title": title,
                "paragraph_text": f"Secret text {k} of {i}.",
                "is_supporting": k < hops,
            }
            for k, title in enumerate(titles)
        ],
    } | changes


def hotpotqa(i, **changes):
    return {
        "_id": f"{i:024x}",
        "question": f" Which secret port is number {i}? ",
        "answer": f"Quay{i}",
        "type": "bridge",
        "level": "hard",
        "supporting_facts": [[f"Port {i} 3", 0], [f"Port {i} 7", 1]],
        "context": [[f"Port {i} {k}", [f"Secret {k}.", " More {text}.", ""]] for k in range(10)],
    } | changes


def write_files(folder, numbers=range(8)):
    """Returns the options that name the two files."""
    folder.mkdir(exist_ok=True)
    (folder / "m.jsonl").write_text(
        "".join(json.dumps(musique(i, h)) + "\n" for i in numbers for h in (2, 3, 4))
    )
    closed = {"type": "comparison", "answer": "yes"}
    (folder / "h.json").write_text(
        json.dumps([hotpotqa(i, **({} if i % 4 else closed)) for i in numbers])
    )
    return ["--musique", folder / "m.jsonl", "--hotpotqa", folder / "h.json"]
