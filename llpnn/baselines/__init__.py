"""The rivals of the paper's section 3.6, and a Kalman filter. Each is fitted, then forecasts."""

from llpnn.baselines.deeponet import DeepONet, fit_deeponet
from llpnn.baselines.kalman import KalmanFilter, fit_kalman
from llpnn.baselines.lpnet import LPNet, fit_lpnet
from llpnn.baselines.neural_ode import NeuralODE, fit_neural_ode

__all__ = [
    "DeepONet",
    "KalmanFilter",
    "LPNet",
    "NeuralODE",
    "fit_deeponet",
    "fit_kalman",
    "fit_lpnet",
    "fit_neural_ode",
]
