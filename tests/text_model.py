"""A tiny text model, built on the spot. It knows that some words mean the same."""

import pytest


def write_text_model(folder, topics, seed=0):
    """A BERT whose words lie together if they are of one of `topics`, which are lists of words."""
    pytest.importorskip("sentence_transformers")
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(w for each in topics for w in each)]
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(seed)
        model = BertModel(BertConfig(vocab_size=len(words), num_hidden_layers=1, **sizes))
        for each in topics:
            rows = [*map(words.index, each)]
            model.embeddings.word_embeddings.weight[rows] += torch.randn(sizes["hidden_size"])
    model.save_pretrained(folder)
    BertTokenizer(vocab={word: k for k, word in enumerate(words)}).save_pretrained(folder)
    return folder
