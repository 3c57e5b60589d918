"""The keys and types that a configuration may hold. The values live in conf/."""

from dataclasses import dataclass, fields, is_dataclass
from typing import Any, TypeVar

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigKeyError, MissingMandatoryValue, OmegaConfBaseException

from softclt.errors import InputError, suggest


@dataclass
class DataConfig:
    name: str | None
    root: str | None
    path: str | None


@dataclass
class MethodConfig:
    tau_instance: float | None
    tau_temporal: float | None
    alpha: float
    instance_weight: float
    temporal_shape: str
    n_features: int
    width: int
    depth: int
    mask_probability: float
    dropout: float
    learning_rate: float
    weight_decay: float


@dataclass
class DistanceConfig:
    metric: str
    mode: str
    only: bool
    radius: int | None = None
    gamma: float | None = None
    cost: str | None = None
    normalize: bool | None = None


@dataclass
class TaskConfig:
    name: str
    head: str = "svm"


@dataclass
class TrainerConfig:
    max_steps: int | None
    batch_size: int
    max_length: int
    accelerator: str
    devices: Any
    num_nodes: int
    precision: str
    cuda_graphs: bool
    log_every: int
    checkpoint_every: int


@dataclass
class LoggerConfig:
    kind: str
    project: str | None = None
    entity: str | None = None
    name: str | None = None
    group: str | None = None
    tags: list[str] | None = None
    offline: bool = False


@dataclass
class RunConfig:
    data: DataConfig
    task: TaskConfig
    logger: LoggerConfig
    output_dir: str
    overwrite: bool
    cache_dir: str | None


@dataclass
class TrainConfig(RunConfig):
    method: MethodConfig
    distance: DistanceConfig
    trainer: TrainerConfig
    seed: int
    resume: str | None
    progress: bool


@dataclass
class EvaluateConfig(RunConfig):
    checkpoint: str
    accelerator: str


Config = TypeVar("Config", bound=RunConfig)


def keys_of(schema: Any, prefix: str = "") -> list[str]:
    keys = []
    for field in fields(schema):
        keys.append(prefix + field.name)
        if is_dataclass(field.type):
            keys += keys_of(field.type, f"{prefix}{field.name}.")
    return keys


def unknown_key(key: str, schema: type[RunConfig]) -> str:
    known = keys_of(schema)
    if key in known:
        return f"{key} is not a setting of the chosen {key.partition('.')[0]}. --help lists them."
    elsewhere = [one for one in known if one.rpartition(".")[2] == key.rpartition(".")[2]]
    if key.startswith("experiment"):
        elsewhere = ["+experiment"]
    hint = f" Did you mean {' or '.join(elsewhere)}?" if elsewhere else suggest(key, known)
    return f"Unknown setting {key}.{hint or ' --help lists the settings.'}"


def checked(config: DictConfig, schema: type[Config]) -> Config:
    """Refuse unknown keys, even those added with `+`, and values of the wrong type."""
    try:
        result: Any = OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(schema), config))
    except ConfigKeyError as error:
        raise InputError(unknown_key(str(error.full_key), schema)) from error
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} is required: add {error.full_key}=...") from error
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from error
    return result
