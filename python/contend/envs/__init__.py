"""Gymnasium environments. `import contend` registers them."""

from gymnasium import register

register("contend/CarOnHill-v0", "contend.envs.car_on_hill:CarOnHill", max_episode_steps=300)
register("contend/ContinuousMaze-v0", "contend.envs.maze:Maze", max_episode_steps=50)
register(
    "contend/DiscontinuousMaze-v0", "contend.envs.maze:Maze", max_episode_steps=50, kwargs={"smooth": False}
)
register(
    "contend/PendulumSwingUp-v0", "contend.envs.pendulum_swing_up:PendulumSwingUp", max_episode_steps=500
)
register(
    "contend/CartPoleBalance-v0", "contend.envs.cart_pole_balance:CartPoleBalance", max_episode_steps=300
)
