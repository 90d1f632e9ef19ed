"""A ReAct loop over local documents: `python examples/programs/react.py "QUESTION"`."""

import sys
from typing import Literal

import tokensieve as ts
from tokensieve.where import tokens, words

DOCUMENTS = {
    "Larkfield Bridge": "Larkfield Bridge crosses the river Senn. It was opened in 1931.",
    "Senn": "The Senn is a river of 212 km. It rises in the Orvel Hills.",
    "Orvel Hills": "The Orvel Hills are made of limestone. Their highest point is Mount Tesk.",
    "Port Averly": "Port Averly is a fishing town. It is known for smoked eel.",
}
SHOTS = """\
Question: What is Castle Dunmow made of?
Thought: I need to look up Castle Dunmow.
Action: Search Castle Dunmow
Observation: Castle Dunmow stands on a cliff. It is made of granite.
Thought: It is made of granite.
Action: Finish granite

"""


@ts.program
async def react(p: ts.Prompt, question: str, most_steps: int = 3) -> str:
    p += f"{SHOTS}Question: {question}"
    unread = [f" {title}" for title in DOCUMENTS]
    for step in range(1, most_steps + 1):
        p += "\nThought:"
        await p.gen(where=tokens(max=24), stop_before="\n")
        p += "\nAction:"
        if step == most_steps:
            p += " Finish"
            break
        if await p.gen(Literal["Search", "Finish"]) == "Finish":
            break
        title = await p.gen(where=ts.Choice(unread))
        unread.remove(title)
        p += f"\nObservation: {await p.call(DOCUMENTS.get, title.strip())}"
    return (await p.gen(where=words(1, 5), stop_before="\n", name="answer")).strip()


if __name__ == "__main__":
    model = ts.load("HuggingFaceTB/SmolLM2-135M-Instruct")
    question = " ".join(sys.argv[1:]) or "What is Port Averly known for?"
    print(react(question).run(model).text.removeprefix(SHOTS))
