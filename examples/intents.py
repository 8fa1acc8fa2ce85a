"""Something to try `vestige unlearn` on: made-up requests, and a MiniLM fine-tuned on them with Transformers.

Writes requests.csv and intent-model/. Nothing here uses Vestige. Given CLINC150 as a CSV file, with the
columns text, intent and part, it takes real requests of six banking intents instead.
"""

import csv
import itertools
import random
import sys
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

BASE = "sentence-transformers/all-MiniLM-L6-v2"
EPOCHS, LR, BATCH_SIZE = 2, 2e-4, 16

OPENINGS = ["", "please", "can you", "i want to", "help me", "i need to", "how do i", "hi, could you"]
ENDINGS = ["", "today", "for me", "right away", "this week", "thanks"]
ASKS = {
    "close_account": ("close|delete|shut down|terminate", "my account|this membership|my profile"),
    "open_account": ("open|create|set up|register", "an account|a membership|a new profile"),
    "block_card": ("block|freeze|lock|suspend", "my card|the stolen visa|my debit card"),
    "send_money": ("send|transfer|wire|move", "some money|fifty euros|cash to my sister"),
    "check_balance": ("check|show|look up|see", "my balance|what i have left|my savings"),
    "pay_bill": ("pay|settle|cover|clear", "my phone bill|the invoice|the rent"),
}
CLINC = ["freeze_account", "account_blocked", "report_fraud", "transfer", "balance", "pay_bill"]


def requests() -> list[dict[str, str]]:
    rng, rows = random.Random(0), []
    for label, (verbs, things) in ASKS.items():
        every = list(itertools.product(OPENINGS, verbs.split("|"), things.split("|"), ENDINGS))
        for number, words in enumerate(rng.sample(every, 200)):
            rows.append(
                {"text": " ".join(words).strip(), "label": label, "split": "train" if number < 80 else "test"}
            )
    return rows


def real_requests(path: str) -> list[dict[str, str]]:
    with Path(path).open(newline="", encoding="utf-8") as file:
        return [
            {
                "text": row["text"],
                "label": row["intent"],
                "split": "train" if row["part"] == "train" else "test",
            }
            for row in csv.DictReader(file)
            if row["intent"] in CLINC
        ]


def fine_tune(rows: list[dict[str, str]], folder: str) -> None:
    torch.manual_seed(0)
    names = list(dict.fromkeys(row["label"] for row in rows))
    tokenizer = AutoTokenizer.from_pretrained(BASE)
    model = AutoModelForSequenceClassification.from_pretrained(BASE, id2label=dict(enumerate(names))).train()
    optimizer = torch.optim.AdamW(model.parameters(), LR, weight_decay=0)
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(rows)).split(BATCH_SIZE)]
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches))
    for batch in batches:
        inputs = tokenizer([rows[row]["text"] for row in batch], padding=True, return_tensors="pt")
        labels = torch.tensor([names.index(rows[row]["label"]) for row in batch])
        model(**inputs, labels=labels).loss.backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


if __name__ == "__main__":
    rows = real_requests(sys.argv[1]) if sys.argv[1:] else requests()
    with Path("requests.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    fine_tune([row for row in rows if row["split"] == "train"], "intent-model")
