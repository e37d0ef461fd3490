"""The keys and keywords that the program takes in files, a fact to a line.

A refusal of a wrong key or word lists the right ones. So this gives each key wrong values of each shape, and
goes on into whatever mappings the refusals reveal."""

import re
from dataclasses import dataclass

from harness import BAD_INPUT, script

WRONG = "zzzzzzzzzzzz"
MODEL = script({"say": "Hello."})
# Values for the keys that a mapping may need before it reads the others.
NEEDED = {
    "name": "a",
    "directory": ".",
    "hook": "pre_turn",
    "match": "a",
    "instructions": "a",
    "model": MODEL,
}
SHAPES = {"": lambda inner: inner, "[]": lambda inner: [inner], ".NAME": lambda inner: {"a": inner}}


@dataclass
class Mapping:
    path: str  # as the record has it, ready for a key to follow
    document: object  # a function that gives a whole file with these members here
    keys: list

    def having(self, key, value):
        return self.document({key: value} | {k: NEEDED[k] for k in self.keys if k in NEEDED and k != key})

    def below(self, key, shape):
        return Mapping(f"{self.path}{key}{shape}.", lambda inner: self.having(key, SHAPES[shape](inner)), [])


def listed(text):
    return re.split(r", | or ", re.sub(r" \(.*?\)", "", text))


def keys_in(refusal):
    found = re.search(rf'unknown key "{WRONG}"; (?:.* has:|use) (.*)', refusal)
    return listed(found[1]) if found else []


def words_in(refusal):
    words = r"\w+(?: \(.*?\))?(?:, [\w-]+)* or [\w-]+"
    found = re.search(
        rf'(?:must be|expected) ({words}), not [^"]*"{WRONG}"|"{WRONG}"; use ({words})$', refusal
    )
    return listed(found[1] or found[2]) if found else []


def refusals(pawl, documents):
    """What one `pawl check` says against each; "" for one that is good."""
    files = [pawl.folder.write(f"{i}.yaml", document) for i, document in enumerate(documents)]
    said = dict(
        re.findall(r"^[^:]*: (\d+\.yaml):(.*)", pawl("check", *files, code=None).stderr, re.MULTILINE)
    )
    return [said.get(file, "") for file in files]


def walk(pawl, mappings):
    while mappings:
        places = [(mapping, key) for mapping in mappings for key in mapping.keys]
        values = [WRONG, {"provider": WRONG}, *(shape({WRONG: 1}) for shape in SHAPES.values())]
        said = iter(
            refusals(pawl, [mapping.having(key, value) for mapping, key in places for value in values])
        )
        mappings = []
        for mapping, key in places:
            to_word, to_model, *to_shapes = (next(said) for _ in values)
            yield mapping.path + key
            yield from (f"{mapping.path}{key} = {word}" for word in words_in(to_word))
            if words_in(to_model):
                yield f"{mapping.path}{key}: a model"
                continue
            for shape, refusal in zip(SHAPES, to_shapes, strict=True):
                inner = mapping.below(key, shape)
                inner.keys = keys_in(refusal)
                if inner.keys:
                    mappings.append(inner)
                    break


def agent_with(members):
    return {"name": "a", "model": MODEL} | members


def model_of(provider):
    return lambda members: agent_with({"model": members | {"provider": members.get("provider", provider)}})


def facts(pawl):
    (providers,) = map(words_in, refusals(pawl, [model_of(WRONG)({})]))
    roots = [Mapping("agent: ", agent_with, [])]
    roots += [Mapping(f"{provider} model: ", model_of(provider), []) for provider in providers]
    for root, refusal in zip(
        roots, refusals(pawl, [root.document({WRONG: 1}) for root in roots]), strict=True
    ):
        root.keys = keys_in(refusal)
    yield from walk(pawl, roots)


def token_facts(pawl):
    tokens = pawl.folder.write("tokens.yaml", [{WRONG: 1}])
    refusal = pawl("serve", "--listen", "127.0.0.1:0", "--tokens", tokens, code=BAD_INPUT).stderr
    return (f"[].{key}" for key in keys_in(refusal))
