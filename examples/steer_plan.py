"""A plan for a robot. A small simulator, used as a check, rules out impossible actions."""

import tokensieve as ts

DOORS = {"hall": {"kitchen", "study"}, "kitchen": {"hall"}, "study": {"hall"}}
ACTIONS = [*(f"go to the {room}" for room in DOORS), "take the cup", "drop the cup"]


def simulate(actions):
    """Where the cup ends up, or None if an action is impossible or undoes all progress."""
    robot, cup, seen = "hall", "kitchen", set()
    for action in actions:
        seen.add((robot, cup))
        if (room := action.removeprefix("go to the ")) in DOORS[robot]:
            robot = room
        elif action == "take the cup" and cup == robot:
            cup = "hand"
        elif action == "drop the cup" and cup == "hand":
            cup = robot
        if (robot, cup) in seen:
            return None
    return cup


def works(plan, done):
    *actions, last = plan.split(", ")
    if done:
        return simulate([*actions, last]) == "study"
    # The last action is still being written, so it is enough that one ending is possible.
    endings = (action for action in ACTIONS if f"{action},".startswith(last))
    return None if any(simulate([*actions, action]) for action in endings) else False


request = (
    "A robot is in the hall, between the kitchen and the study. A cup is in the kitchen. "
    f"List the actions that bring it to the study. The actions are: {', '.join(ACTIONS)}."
)
action = f"({'|'.join(ACTIONS)})"
posterior = ts.steer(
    ts.load("HuggingFaceTB/SmolLM2-135M-Instruct"),
    [{"role": "user", "content": request}],
    ts.Regex(f"{action}(, {action})*"),
    potentials=[ts.check(works)],
    particles=32,
    max_tokens=48,
    seed=0,
)
print(posterior.best)
