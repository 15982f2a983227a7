"""The real transformers and peft, which the linter finds in its own environment."""

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins

PRELOAD = (
    "peft",
    "transformers.models.bert.modeling_bert",
    "transformers.models.llama.modeling_llama",
)
SIZES = (
    "vocab_size=8, hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=2"
)
SET_UP = """
from peft import LoraConfig, get_peft_model
from transformers import AutoModel, AutoModelForCausalLM, BertConfig, BertModel, LlamaConfig

ids = torch.ones(2, 3).long()
"""
# The linter is not shown this, so that it cannot see which model the checkpoint holds.
HARNESS = f"""
import transformers
transformers.LlamaForCausalLM(transformers.LlamaConfig({SIZES})).save_pretrained("unseen")
{{program}}
"""

PROGRAMS = f"""
=== output class
out = BertModel(BertConfig({SIZES}))(ids)
features = out.pooler_output  # bug
features = out.last_hidden_state.mean(1)  # safe
features /= 2  # blame IPL102
features.sum().backward()

=== checkpoint that the program saves
BertModel(BertConfig({SIZES})).save_pretrained("saved")
_, pooled = AutoModel.from_pretrained("saved")(ids, return_dict=False)
pooled = pooled.clone()  # safe
pooled /= 2  # blame IPL102
pooled.sum().backward()

=== subclass with no visible caller
from transformers import BertForSequenceClassification

class Scaled(BertForSequenceClassification):
    def __init__(self, config):
        super().__init__(config)

    def forward(self, input_ids):
        pooled = self.bert(input_ids).pooler_output
        pooled = pooled.clone()  # safe
        pooled *= 2  # blame IPL102
        return self.classifier(pooled)

exec("Scaled(BertConfig({SIZES}))(ids).sum().backward()")

=== lone model whose project hooks its embedding
from transformers import LlamaModel

class Merging(LlamaModel):
    def forward(self, input_ids):
        embedded = self.get_input_embeddings()(input_ids)
        embedded = embedded.clone()  # safe
        embedded[:, 0] = 1  # blame IPL105
        return super().forward(inputs_embeds=embedded).last_hidden_state

def freeze(model):
    model.requires_grad_(False).enable_input_require_grads()
    return model

exec("freeze(Merging(LlamaConfig({SIZES})))(ids).sum().backward()")

=== helper that writes the embedding of an unseen model
def merge(model, input_ids):
    embedded = model.get_input_embeddings()(input_ids)
    embedded += torch.ones(8)  # blame IPL105
    return embedded

def prepare(model):
    model.requires_grad_(False).enable_input_require_grads()  # bug
    return model

exec("merge(prepare(AutoModel.from_pretrained('unseen')), ids).sum().backward()")

=== spread batch
def train(model, loader):
    for batch in loader:
        loss = model(**batch).loss
        tokens = batch["input_ids"]  # bug
        tokens = batch["input_ids"].clone()  # safe
        tokens[tokens == 0] = 1  # blame IPL103
        loss.backward()

loader = torch.utils.data.DataLoader([dict(input_ids=ids[0], labels=ids[1])])
train(AutoModelForCausalLM.from_config(LlamaConfig({SIZES})), loader)

=== checkpointing under peft, on any model of a family
model = AutoModelForCausalLM.from_pretrained("unseen")
model.gradient_checkpointing_enable()  # bug
model = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM"))
embeds = model.get_base_model().model.embed_tokens(ids)
embeds[:, 0] = nn.Parameter(torch.zeros(8))  # blame IPL105
model(inputs_embeds=embeds).logits.sum().backward()

=== an adapter saves the input of a frozen layer
options = LoraConfig(target_modules=["0"])  # bug
options = LoraConfig(target_modules=["0"], lora_dropout=0.1)  # safe
x = torch.randn(2, 4)
out = get_peft_model(nn.Sequential(nn.Linear(4, 4)), options)(x)
x += 1  # blame IPL102
out.sum().backward()

=== adapters that are switched off
model = get_peft_model(nn.Sequential(nn.Linear(4, 4)), LoraConfig(target_modules=["0"]))
with model.disable_adapter():
    reference = model(torch.randn(2, 4)).softmax(-1)
reference /= 2
out = model(torch.randn(2, 4)).softmax(-1)
out /= 2  # bug blame IPL102
(out * reference).sum().backward()

=== switch of a dataclass on the command line
from dataclasses import dataclass
from transformers import HfArgumentParser

@dataclass
class Options:
    squash: bool = False

(options,) = HfArgumentParser(Options).parse_args_into_dataclasses(["--squash"])
out = nn.Linear(4, 4)(torch.randn(2, 4))
out = out.tanh() if options.squash else out  # bug
out += 1  # blame IPL102
out.sum().backward()

=== checkpoint in the project
from pathlib import Path
from transformers import AutoConfig

folder = str(Path(__file__).parent / "bert")
model = AutoModel.from_config(AutoConfig.from_pretrained(folder))
out = model.encoder.layer[0].intermediate(torch.randn(2, 8))  # bug
out = model.encoder.layer[0].intermediate.dense(torch.randn(2, 8))  # safe
out += 1  # blame IPL102
out.sum().backward()
--- bert/config.json
{{"model_type": "bert", "hidden_act": "relu", "vocab_size": 8, "hidden_size": 8,
 "num_hidden_layers": 1, "num_attention_heads": 2}}
"""


@twins(PROGRAMS, SET_UP)
def test_program(program):
    assert_pytorch_agrees(program, HARNESS, preload=PRELOAD)
    assert_linter_agrees(program)
