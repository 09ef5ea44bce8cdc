"""All weights in one buffer, so that a step updates and casts one tensor instead of seventy."""

import copy
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import TrainingArguments
from transformers.modeling_outputs import Seq2SeqLMOutput
from transformers.training_args import OptimizerNames

from hf_pasttense.learners.neural.models.layers import MASKED_SCORE, Linear
from hf_pasttense.learners.neural.models.transformer import PastTenseModel
from hf_pasttense.learners.runtime import use_float32_precision

LAYER_PREFIXES = ("encoder.layers.", "source_keys_values.", "decoder_layers.")


def can_flatten(args: TrainingArguments) -> bool:
    """Return True if the step is plain Adam in one process. Any other step takes the Trainer's general path."""
    is_plain_adam = args.optim == OptimizerNames.ADAMW_TORCH_FUSED and not args.weight_decay and not args.max_grad_norm
    is_single_pass = args.world_size == 1 and args.n_gpu <= 1 and args.gradient_accumulation_steps == 1
    return is_plain_adam and is_single_pass and not (args.fp16 or args.torch_compile or args.neftune_noise_alpha)


class FlatWeights(nn.Module):
    """One fp32 parameter, `flat`, and the working weights from which its gradient is computed.

    Args:
        weights: The initial values by parameter name.
        bf16_names: The parameters whose working weights are bf16 copies. The others are views of `flat`.
    """

    def __init__(self, weights: Mapping[str, Tensor], bf16_names: Collection[str]) -> None:
        super().__init__()
        names = sorted(weights, key=lambda name: name not in bf16_names)
        self.shapes = {name: weights[name].shape for name in names}
        self.flat = nn.Parameter(torch.cat([weights[name].detach().flatten() for name in names]))
        self.flat.grad = torch.zeros_like(self.flat)
        self.gradients = self.split_buffer(self.flat.grad)

        self.bf16_source = self.flat.data[: sum(weights[name].numel() for name in bf16_names)]
        self.bf16_buffer = self.bf16_source.bfloat16()
        views = self.split_buffer(self.flat.data) | self.split_buffer(self.bf16_buffer)
        self.working_weights = {name: nn.Parameter(view) for name, view in views.items()}

    def split_buffer(self, buffer: Tensor) -> dict[str, Tensor]:
        """Return a view of `buffer` for each parameter that it covers. `buffer` has the layout of `flat`."""
        views, start = {}, 0
        for name, shape in self.shapes.items():
            if start < len(buffer):
                views[name] = buffer[start : start + shape.numel()].view(shape)
            start += shape.numel()
        return views

    def backward(self, loss: Tensor) -> None:
        """Overwrite `flat.grad` with the gradient of `loss`."""
        gradients = torch.autograd.grad(loss, list(self.working_weights.values()))
        torch._foreach_copy_(list(self.gradients.values()), gradients)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Do nothing, because `backward` overwrites the gradient."""

    def refresh_working_weights(self, *_: object) -> None:
        """Cast the bf16 working weights again, after `flat` has changed."""
        self.bf16_buffer.copy_(self.bf16_source)


class FlatModel(FlatWeights):
    """One model, whose parameters become views of `flat`.

    With `bf16` on a CPU, the linear layers' working weights are bf16. A GPU uses autocast instead.
    """

    def __init__(self, model: PastTenseModel, bf16: bool) -> None:
        precasts = bf16 and model.device.type == "cpu"
        bf16_names = [
            name
            for name, _ in model.named_parameters()
            if precasts
            and name.startswith(LAYER_PREFIXES)
            and isinstance(model.get_submodule(name.rpartition(".")[0]), Linear)
        ]
        super().__init__(dict(model.named_parameters()), bf16_names)
        self.autocasts = bf16 and not precasts
        self.working_model = _copy_model(model, precasts)
        self.working_model.load_state_dict(self.working_weights, assign=True)
        for name, view in self.split_buffer(self.flat.data).items():
            model.get_parameter(name).data = view

    def forward(self, **inputs: Any) -> Seq2SeqLMOutput:
        with torch.autocast(self.flat.device.type, torch.bfloat16, enabled=self.autocasts):
            return self.working_model(**inputs)


class StackedModel(FlatWeights):
    """Models of one architecture as one model: every weight and every input has a leading member dimension.

    The members' parameters become views of `flat`. Smaller vocabularies are padded with tokens of probability 0.
    With `bf16`, the layers run in bf16, and attention and the output layer in TF32.
    """

    def __init__(self, models: Sequence[PastTenseModel], bf16: bool) -> None:
        largest = max(models, key=lambda model: model.config.vocab_size)
        weights = {
            name: stack_padded(
                [model.get_parameter(name).detach() for model in models], MASKED_SCORE if name == "output.bias" else 0
            )
            for name, _ in largest.named_parameters()
        }
        super().__init__(weights, [name for name in weights if bf16 and name.startswith(LAYER_PREFIXES)])
        self.bf16 = bf16
        self.working_model = _copy_model(largest, bf16)
        self.member_shapes = [{name: weight.shape for name, weight in model.named_parameters()} for model in models]
        for index, model in enumerate(models):
            for name, view in self.select_member(self.flat.data, index).items():
                model.get_parameter(name).data = view

    def select_member(self, buffer: Tensor, index: int) -> dict[str, Tensor]:
        """Return the views of `buffer`, which has the layout of `flat`, for member `index`, without padding."""
        stacked, shapes = self.split_buffer(buffer), self.member_shapes[index]
        return {name: stacked[name][index][tuple(slice(size) for size in shape)] for name, shape in shapes.items()}

    def compute_gradients(self, batch: Mapping[str, Tensor], label_smoothing: float) -> Tensor:
        """Write every member's gradient on `batch` to `flat.grad`, and return the (members,) losses."""
        with self._select_precision():
            losses = self._call_members(self.working_weights, batch, "loss", label_smoothing=label_smoothing)
            self.backward(losses.sum())
        return losses.detach()

    def predict_tokens(self, batches: Sequence[Mapping[str, Tensor]]) -> list[Tensor]:
        """Return the most probable token at each target position of `batches`, which has one batch per member."""
        device = self.flat.device
        inputs = {name: stack_padded([batch[name] for batch in batches], 0).to(device) for name in batches[0]}
        weights = {name: weight.detach() for name, weight in self.working_weights.items()}
        # Detached weights instead of `no_grad`, under which `Linear` calls a oneDNN operator that has no vmap rule.
        with self._select_precision(), torch.enable_grad():
            tokens = self._call_members(weights, inputs, "logits").argmax(-1).cpu()
        shapes = [batch["decoder_input_ids"].shape for batch in batches]
        return [tokens[index, :row_count, :width] for index, (row_count, width) in enumerate(shapes)]

    def _call_members(
        self, weights: Mapping[str, Tensor], inputs: Mapping[str, Tensor], output_name: str, **options: float
    ) -> Tensor:
        def call_member(member_weights: dict[str, Tensor], member_inputs: dict[str, Tensor]) -> Tensor:
            arguments = {**member_inputs, **options}
            return torch.func.functional_call(self.working_model, member_weights, kwargs=arguments)[output_name]

        return torch.vmap(call_member, randomness="different")(dict(weights), dict(inputs))

    def _select_precision(self) -> AbstractContextManager[None]:
        return use_float32_precision("tf32" if self.bf16 and self.flat.is_cuda else "ieee")


def stack_padded(tensors: Sequence[Tensor], padding_value: float) -> Tensor:
    """Stack `tensors` after padding the end of each dimension to its largest size."""
    shape = [max(sizes) for sizes in zip(*(tensor.shape for tensor in tensors), strict=True)]
    padded = []
    for tensor in tensors:
        margins = [(0, target - size) for target, size in zip(shape, tensor.shape, strict=True)]
        padded.append(functional.pad(tensor, sum(reversed(margins), ()), value=padding_value))
    return torch.stack(padded)


def _copy_model(model: PastTenseModel, has_bf16_layers: bool) -> PastTenseModel:
    working_model = copy.deepcopy(model).train()
    working_model.encoder.embedding.output_dtype = torch.bfloat16 if has_bf16_layers else torch.float32
    return working_model
