"""layerscope: will this layer or model run on Arm NN's backends, why not, what to change, and where the time goes."""

from layerscope_engine import __version__
from layerscope_engine.backends import support
from layerscope_engine.errors import LayerscopeError
from layerscope_engine.frontends import load
from layerscope_engine.layers import *
from layerscope_engine.tensors import DataType, TensorInfo
