"""The network's forward and backward pass. It is the only part of the agent that is written twice.

`AutogradPasses` works for any policy. `NumpyPasses` is for a dense ReLU network on the CPU, where autograd's
bookkeeping costs more than the arithmetic. It works on the policy's own memory, so there is nothing to copy back.
"""

import math
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from threadpoolctl import ThreadpoolController
from torch import nn

from idsenv.agent.modules import Dueling, ReluDropout
from idsenv.data.inputs import InputRows
from idsenv.data.sparse_rows import SparseRows
from idsenv.detector.network import Layer, activations, parts_of

type Observations = np.ndarray | InputRows | dict[str, np.ndarray]
THREAD_POOLS = ThreadpoolController()
_ADAM_MEMORY = ("exp_avg", "exp_avg_sq", "step")


class AutogradPasses:
    def __init__(self, policy: DQNPolicy) -> None:
        self._policy = policy

    def q_values(self, observations: Observations, of_target: bool = False) -> np.ndarray:
        """Without dropout, and without remembering anything."""
        self._policy.set_training_mode(False)
        network = self._policy.q_net_target if of_target else self._policy.q_net
        with torch.no_grad():
            return np.asarray(network(self._tensors(observations)).cpu().numpy())

    def forward(self, observations: Observations) -> np.ndarray:
        """The Q-values to learn from. `backward` must follow."""
        tensors = self._tensors(observations)
        self._policy.set_training_mode(True)
        self._outputs = self._policy.q_net(tensors)
        return np.asarray(self._outputs.detach().cpu().numpy())

    def backward(self, gradient: np.ndarray, max_norm: float) -> None:
        """From the loss's gradient for each Q-value, set and clip the gradient of every parameter."""
        self._policy.optimizer.zero_grad()
        self._outputs.backward(torch.as_tensor(gradient, device=self._outputs.device))
        nn.utils.clip_grad_norm_(self._policy.parameters(), max_norm)
        del self._outputs

    def step(self) -> None:
        self._policy.optimizer.step()

    def _tensors(self, observations: Observations) -> Any:
        arrays = np.asarray(observations) if isinstance(observations, InputRows) else observations
        return obs_as_tensor(arrays, self._policy.device)


class NumpyPasses:
    def __init__(self, policy: DQNPolicy, rng: np.random.Generator, for_hats: bool) -> None:
        self._policy, self._rng = policy, rng
        self._gathered = partial(_gathered, by_column=for_hats)  # a sparse product reads one input's weights at a time
        self._parameters = list(policy.q_net.parameters())
        target_parameters = list(policy.q_net_target.parameters())
        self._flat_parameters = self._gathered(self._parameters)
        self._gathered(target_parameters)
        gradients = [torch.zeros_like(one) if one.grad is None else one.grad for one in self._parameters]
        self._flat_gradient = self._gathered(gradients)
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient
        self._gradients = layers_of(gradients)
        self._layers = layers_of(self._parameters)
        self._target_layers = layers_of(target_parameters)
        self._adam_memory: list[torch.Tensor] = []
        self._gather_optimiser_state()
        modules = list(policy.q_net.q_net)
        self._dropouts = [module for module in modules if isinstance(module, ReluDropout)]
        # The dueling head is a fixed linear map, so it is one more small matrix product.
        outputs = len(self._layers[-1][1])
        self._head = modules[-1](torch.eye(outputs)).numpy() if isinstance(modules[-1], Dueling) else None

    def q_values(self, observations: Observations, of_target: bool = False) -> np.ndarray:
        layers = self._target_layers if of_target else self._layers
        outputs = activations(layers, _rows(observations), (), sparse_product)[-1]
        return outputs if self._head is None else outputs @ self._head

    def forward(self, observations: Observations) -> np.ndarray:
        self._inputs = _rows(observations)
        self._masks = self.dropout_masks(len(self._inputs))
        *self._hidden, outputs = activations(self._layers, self._inputs, self._masks, sparse_product)
        return outputs if self._head is None else outputs @ self._head

    def backward(self, gradient: np.ndarray, max_norm: float) -> None:
        if self._head is not None:
            gradient = gradient @ self._head.T
        ones = np.ones(len(gradient), dtype=np.float32)
        for depth in reversed(range(1, len(self._layers))):  # `gradient` is that of this layer's outputs
            weight_gradient, bias_gradient = self._gradients[depth]
            inputs = self._hidden[depth - 1]
            np.matmul(inputs.T, gradient, out=weight_gradient.T)
            np.matmul(ones, gradient, out=bias_gradient)
            gradient = gradient @ self._layers[depth][0]
            gradient *= inputs > 0
            if self._masks:
                gradient *= self._masks[depth - 1]
        weight_gradient, bias_gradient = self._gradients[0]
        _set_first_gradient(weight_gradient.T, self._inputs, gradient)
        np.matmul(ones, gradient, out=bias_gradient)
        whole = self._flat_gradient.numpy()
        norm = math.sqrt(whole @ whole)
        if norm > max_norm:
            whole *= max_norm / (norm + 1e-6)

    def step(self) -> None:
        """The policy's own optimiser. Fused Adam's kernel is called directly, since its wrapping costs more than it."""
        optimiser: Any = self._policy.optimizer
        group, has_other_groups = optimiser.param_groups[0], len(optimiser.param_groups) > 1
        is_plain = type(optimiser) is torch.optim.Adam and group["fused"] and not group["decoupled_weight_decay"]
        has_hooks = optimiser._optimizer_step_pre_hooks or optimiser._optimizer_step_post_hooks
        if not is_plain or has_other_groups or has_hooks or group["amsgrad"]:
            optimiser.step()
            return
        if not self._adam_memory:  # which its first step makes
            optimiser.step()
            self._gather_optimiser_state()
            return
        means, squares, counts = self._adam_memory
        counts.numpy()[:] += 1
        settings = {key: group[key] for key in ("lr", "weight_decay", "eps", "amsgrad", "maximize")}
        settings["beta1"], settings["beta2"] = group["betas"]
        torch._fused_adam_(
            [self._flat_parameters], [self._flat_gradient], [means], [squares], [], [counts[0]], **settings
        )

    def dropout_masks(self, size: int) -> list[np.ndarray]:
        masks = []
        for dropout, (_, biases) in zip(self._dropouts, self._layers, strict=False):
            # Raw random bits are several times cheaper than random fractions.
            count = size * len(biases)
            draws = self._rng.bit_generator.random_raw(math.ceil(count / 4)).view(np.uint16)[:count]
            is_kept = draws.reshape(size, -1) >= int(dropout.rate * 2**16)
            masks.append(is_kept * np.float32(1 / (1 - dropout.rate)))
        return masks

    def _gather_optimiser_state(self) -> None:
        """A fused optimiser reads memory in order, so its state must lie in the same order as the parameters."""
        states = [self._policy.optimizer.state.get(parameter, {}) for parameter in self._parameters]
        names = [name for name in states[0] if all(torch.is_tensor(state.get(name)) for state in states)]
        gathered = {name: self._gathered([state[name] for state in states]) for name in names}
        if set(names) == set(_ADAM_MEMORY):
            self._adam_memory = [gathered[name] for name in _ADAM_MEMORY]


def sparse_product(matrix: SparseRows, array: np.ndarray) -> np.ndarray:
    """`matrix @ array`. Torch's kernel for embeddings does just that, and is three times as fast as SciPy's."""
    weights, columns, row_starts, values = map(
        torch.from_numpy, (array, matrix.columns, matrix.row_starts, matrix.values)
    )
    rows = nn.functional.embedding_bag(
        columns, weights, row_starts, mode="sum", per_sample_weights=values, include_last_offset=True
    )
    return np.asarray(rows.numpy())


def _set_first_gradient(out: np.ndarray, inputs: np.ndarray | InputRows, gradient: np.ndarray) -> None:
    """`inputs.T @ gradient`."""
    plain, hats = parts_of(inputs)
    width = plain.shape[1]
    np.matmul(plain.T, gradient, out=out[:width])
    if hats:
        out[width:] = sparse_product(hats.transposed(), gradient)


def _gathered(tensors: list[Any], by_column: bool) -> torch.Tensor:
    """Move tensors into one block of memory, so that one call can treat them all. Their shapes and values stay."""
    sizes = [tensor.numel() for tensor in tensors]
    flat = torch.empty(sum(sizes), dtype=tensors[0].dtype)
    for tensor, part in zip(tensors, flat.split(sizes), strict=True):
        place = part.view(tensor.t().shape).t() if by_column else part.view(tensor.shape)
        tensor.data = place.copy_(tensor.detach())
    return flat


Passes = AutogradPasses | NumpyPasses


def passes_for(policy: DQNPolicy, rng: np.random.Generator, for_hats: bool) -> Passes:
    is_plain = isinstance(policy.observation_space, spaces.Box) and len(policy.observation_space.shape) == 1
    if is_plain and _is_dense_relu(policy.q_net) and _kinds(policy.q_net) == _kinds(policy.q_net_target):
        return NumpyPasses(policy, rng, for_hats)
    return AutogradPasses(policy)


def structure_of(policy: DQNPolicy) -> list[Any]:
    """It changes with any layer, hook, parameter's memory or optimiser. The passes must then be chosen again."""
    facts: list[Any] = [id(policy.optimizer.state)]
    modules: list[Any] = [policy]
    for module in modules:  # as `policy.modules()`, which is too slow to call at every step
        modules += module._modules.values()
        facts.append(module._forward_hooks or module._forward_pre_hooks or module._backward_hooks or module)
        for parameter in module._parameters.values():
            if parameter is not None:
                facts.append((parameter.data_ptr(), parameter.requires_grad, id(parameter.grad)))
    return facts


def layers_of(tensors: list[Any]) -> list[Layer]:
    """NumPy views of alternating weight and bias tensors."""
    arrays = [tensor.detach().numpy() for tensor in tensors]
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def _kinds(network: nn.Module) -> list[type]:
    return [type(module) for module in network.modules()]


def _is_dense_relu(network: QNetwork) -> bool:
    if type(network) is not QNetwork or type(network.features_extractor) is not FlattenExtractor:
        return False
    if type(network.q_net) is not nn.Sequential:
        return False
    kinds = [type(module) for module in network.q_net.children()]
    if kinds and kinds[-1] is Dueling:
        kinds.pop()
    layers, between = kinds[::2], kinds[1::2]
    is_dense = set(layers) == {nn.Linear} and len(layers) == len(between) + 1
    is_relu = set(between) in (set(), {nn.ReLU}, {ReluDropout})
    parameters = list(network.parameters())
    has_biases = len(parameters) == 2 * len(layers)
    has_hooks = any(_has_hooks(module) for module in network.modules())
    return is_dense and is_relu and has_biases and not has_hooks and all(map(_is_ordinary, parameters))


def _has_hooks(module: nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks or module._backward_hooks)


def _is_ordinary(parameter: nn.Parameter) -> bool:
    return parameter.device.type == "cpu" and parameter.dtype == torch.float32 and parameter.requires_grad


def _rows(observations: Observations) -> np.ndarray | InputRows:
    if isinstance(observations, InputRows):
        return observations
    return cast(np.ndarray, observations).astype(np.float32, copy=False)
