"""Small instances of real models. Each sets `model` and `x`, and says how to get an output."""

from typing import NamedTuple


class Model(NamedTuple):
    package: str
    name: str
    setup: str
    output: str = "model(x)"


def _image(size: int = 32, channels: int = 3) -> str:
    return f"x = torch.randn(2, {channels}, {size}, {size})"


def _torchvision(name: str, size: int = 32, options: str = "", output: str = "model(x)") -> Model:
    setup = f"from torchvision import models\nmodel = models.{name}({options})\n{_image(size)}"
    return Model("torchvision", name, setup, output)


def _timm(name: str, size: int = 32, options: str = "", output: str = "model(x)") -> Model:
    setup = f"import timm\nmodel = timm.create_model({name!r}, {options})\n{_image(size)}"
    return Model("timm", f"{name} {options}".strip(), setup, output)


_TOKENS = "x = torch.randint(3, 32, (2, 6))"
_SIZES = "hidden_size=16, intermediate_size=32, num_hidden_layers=2, num_attention_heads=2"
_TEXT = f"vocab_size=32, {_SIZES}"


def _transformers(cls: str, config: str, options: str, output: str, x: str = _TOKENS) -> Model:
    setup = f"from transformers import {cls}, {config}\nmodel = {cls}({config}({options}))\n{x}"
    return Model("transformers", cls, setup, output)


def _peft(base: Model, options: str) -> Model:
    wrap = f"model = get_peft_model(model, LoraConfig(r=2, {options}))"
    setup = f"from peft import LoraConfig, get_peft_model\n{base.setup}\n{wrap}"
    return Model("peft", base.name, setup, base.output)


def _diffusers(cls: str, options: str, output: str) -> Model:
    setup = f"from diffusers import {cls}\nmodel = {cls}({options})\n{_image(8, 4)}"
    return Model("diffusers", cls, setup, output)


def _mmcv(cls: str, options: str) -> Model:
    setup = f"from mmcv.cnn import {cls}\nmodel = {cls}({options})\n{_image(8, 4)}"
    return Model("mmcv", f"{cls}({options})", setup)


def _smp(cls: str, options: str) -> Model:
    build = f"model = smp.{cls}({options}, encoder_weights=None)"
    return Model("smp", cls, f"import segmentation_models_pytorch as smp\n{build}\n{_image(64)}")


def _monai(cls: str, options: str) -> Model:
    setup = f"from monai.networks.nets import {cls}\nmodel = {cls}({options})\n{_image()}"
    return Model("monai", cls, setup)


def _geometric(cls: str, options: str) -> Model:
    graph = "x, edges = torch.randn(3, 4), torch.tensor([[0, 1, 2], [1, 2, 0]])"
    setup = f"from torch_geometric.nn import {cls}\nmodel = {cls}({options})\n{graph}"
    return Model("geometric", cls, setup, "model(x, edges)")


_BERT = _transformers("BertModel", "BertConfig", _TEXT, "model(x).pooler_output")
_LLAMA = _transformers("LlamaForCausalLM", "LlamaConfig", _TEXT, "model(input_ids=x).logits")
_VIT = _transformers(
    "ViTForImageClassification",
    "ViTConfig",
    f"{_SIZES}, image_size=32",
    "model(x).logits",
    _image(),
)
_UNET = "sample_size=8, in_channels=4, out_channels=4, layers_per_block=1, norm_num_groups=4"

USES = "uses"  # stands for a package, to pick the programs of `uses.txt`
CHECKPOINTS = f"""
import diffusers, transformers as t
t.BertModel(t.BertConfig({_TEXT})).save_pretrained("bert")
t.LlamaForCausalLM(t.LlamaConfig({_TEXT})).save_pretrained("llama")
gpt2 = t.GPT2Config(vocab_size=32, n_embd=16, n_layer=2, n_head=2)
t.GPT2LMHeadModel(gpt2).save_pretrained("gpt2")
diffusers.UNet2DConditionModel(
    {_UNET}, block_out_channels=(8, 8), cross_attention_dim=8, attention_head_dim=2,
    down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
    up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
).save_pretrained("unet")
"""

MODELS = [
    _torchvision("resnet18"),
    _torchvision("mobilenet_v2"),
    _torchvision("mobilenet_v3_small"),
    _torchvision("efficientnet_b0"),
    _torchvision("squeezenet1_1"),
    _torchvision("shufflenet_v2_x0_5"),
    _torchvision("regnet_y_400mf"),
    _torchvision("densenet121"),
    _torchvision("convnext_tiny"),
    _torchvision("swin_t"),
    _torchvision(
        "segmentation.lraspp_mobilenet_v3_large", 32, "weights_backbone=None", "model(x)['out']"
    ),
    _timm("resnet18"),
    _timm("resnet10t", options="features_only=True", output="model(x)[1]"),
    _timm("efficientnet_b0", output="model.forward_features(x)"),
    _timm("mobilenetv3_small_050"),
    _timm("convnext_atto"),
    _timm("vit_tiny_patch16_224", options="img_size=32, depth=2"),
    _timm("regnetx_002", options="num_classes=0"),
    _timm("swin_tiny_patch4_window7_224", options="img_size=32, depths=(1, 1, 1, 1)"),
    _timm("ghostnet_050"),
    _BERT,
    _LLAMA,
    _VIT,
    _transformers(
        "GPT2LMHeadModel", "GPT2Config", "vocab_size=32, n_embd=16, n_layer=2, n_head=2",
        "model(x, labels=x).loss",
    ),
    _transformers(
        "RobertaForSequenceClassification", "RobertaConfig", _TEXT, "model(x)[0]"
    ),
    _transformers(
        "T5ForConditionalGeneration", "T5Config",
        "vocab_size=32, d_model=16, d_kv=8, d_ff=32, num_layers=2, num_heads=2",
        "model(input_ids=x, decoder_input_ids=x).logits",
    ),
    _transformers(
        "DistilBertModel", "DistilBertConfig", "vocab_size=32, dim=16, n_layers=2, n_heads=2",
        "model(x, output_hidden_states=True).hidden_states[1]",
    ),
    _transformers(
        "CLIPVisionModel", "CLIPVisionConfig", f"{_SIZES}, image_size=32, patch_size=16",
        "model(pixel_values=x).last_hidden_state", _image(),
    ),
    _transformers(
        "Qwen2Model", "Qwen2Config", f"{_TEXT}, num_key_value_heads=2, attn_implementation='eager'",
        "model(x, output_attentions=True).attentions[0]",
    ),
    _transformers(
        "ResNetModel", "ResNetConfig", "embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1]",
        "model(x).last_hidden_state", _image(),
    ),
    _peft(_BERT, "target_modules=['query', 'value']"),
    _peft(_LLAMA, "task_type='CAUSAL_LM'"),
    _peft(_VIT, "target_modules='all-linear'"),
    _diffusers(
        "UNet2DModel",
        f"{_UNET}, block_out_channels=(8, 8), down_block_types=('DownBlock2D', 'AttnDownBlock2D'), "
        "up_block_types=('AttnUpBlock2D', 'UpBlock2D')",
        "model(x, 3).sample",
    ),
    _diffusers(
        "UNet2DConditionModel",
        f"{_UNET}, block_out_channels=(8, 8), cross_attention_dim=8, attention_head_dim=2, "
        "down_block_types=('CrossAttnDownBlock2D', 'DownBlock2D'), "
        "up_block_types=('UpBlock2D', 'CrossAttnUpBlock2D')",
        "model(x, 3, torch.randn(2, 3, 8), return_dict=False)[0]",
    ),
    _diffusers(
        "AutoencoderKL", "in_channels=4, out_channels=4, block_out_channels=(32,)",
        "model.encode(x).latent_dist.std",
    ),
    _diffusers(
        "DiTTransformer2DModel", "num_attention_heads=2, attention_head_dim=8, num_layers=2, "
        "sample_size=8", "model(x, torch.tensor([1, 2]), torch.tensor([1, 2])).sample",
    ),
    _mmcv("ConvModule", "4, 4, 1, norm_cfg=dict(type='BN')"),
    _mmcv("ConvModule", "4, 4, 1, act_cfg=dict(type='Sigmoid'), order=('norm', 'act', 'conv')"),
    _mmcv("DepthwiseSeparableConvModule", "4, 4, 3"),
    _mmcv("ContextBlock", "4, 0.5"),
    _mmcv("NonLocal2d", "4"),
    _smp("Unet", "'resnet18', activation='sigmoid'"),
    _smp("FPN", "'mobilenet_v2', activation='softmax2d'"),
    _smp("DeepLabV3Plus", "'resnet18'"),
    _smp("Linknet", "'tu-resnet10t'"),
    _monai("UNet", "2, 3, 2, channels=(4, 8, 8), strides=(2, 2), num_res_units=1"),
    _monai("SegResNet", "spatial_dims=2, in_channels=3"),
    _monai("AttentionUnet", "2, 3, 2, channels=(4, 8, 8), strides=(2, 2)"),
    _geometric("GCNConv", "4, 4"),
    _geometric("GraphSAGE", "4, 4, num_layers=2"),
    _geometric("GAT", "4, 4, num_layers=2, act='elu'"),
]  # fmt: skip
