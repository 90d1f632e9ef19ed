"""Molecules in SMILES, weighted by RDKit's estimate of drug-likeness. Needs `pip install rdkit`."""

import math

from rdkit import Chem, RDLogger
from rdkit.Chem import QED

import tokensieve as ts

RDLogger.DisableLog("rdApp.*")

KNOWN = ["CC(=O)Nc1ccc(O)cc1", "CC(=O)Oc1ccccc1C(=O)O", "NC(=O)c1cccnc1", "CCOC(=O)c1ccc(N)cc1"]


def drug_likeness(smiles):
    molecule = Chem.MolFromSmiles(smiles)
    return molecule is not None and smiles not in KNOWN and math.log(QED.qed(molecule))


def may_close(smiles):
    return smiles.count(")") <= smiles.count("(")


chat = []
for known in KNOWN:
    chat += [{"role": "user", "content": "Give a drug's SMILES."}]
    chat += [{"role": "assistant", "content": known}]
posterior = ts.steer(
    ts.load("HuggingFaceTB/SmolLM2-135M-Instruct"),
    [*chat, chat[0]],
    ts.Regex(r"[CNO][CNOFScno12()=]{5,27}"),
    potentials=[ts.potential(drug_likeness, may_close, at="token") ** 2],
    particles=32,
    max_tokens=24,
    seed=0,
)
for smiles, share in posterior.probs.items():
    print(f"{share:.2f}  QED {math.exp(drug_likeness(smiles)):.2f}  {smiles}")
print(posterior.best)
