"""Flying through rings in 3D, in Panda3D. Arrow keys pitch and roll, and space is the throttle.

`tickwire dev examples/flight.py` runs two players. Run it with no address to host, or one to join.
"""

import sys
from typing import Any

from direct.gui.OnscreenText import OnscreenText
from direct.showbase.ShowBase import ShowBase
from panda3d.core import AmbientLight, DirectionalLight, KeyboardButton, LineSegs, Quat, Vec3

import tickwire as tw

RING_RADIUS = 9


def turned(by: tw.Quaternion, pitch: float, roll: float) -> tuple[float, float, float, float]:
    """After a small turn about its own axes. The field normalises it."""
    x, y, z, w = by
    a, b = pitch / 2, roll / 2
    return x + w * a - z * b, y + w * b + z * a, z + x * b - y * a, w - x * a - y * b


def quat(rotation: tw.Quaternion) -> Quat:
    x, y, z, w = rotation
    return Quat(w, x, y, z)  # Panda3D has w first


class Controls(tw.Input):
    pitch: int = tw.field(min=-1, max=1)
    roll: int = tw.field(min=-1, max=1)
    throttle: bool = False


class Body(tw.Entity):
    pos: Vec3 = tw.field(step=0.01)
    facing: tw.Quaternion = tw.rotation()


class Plane(Body):
    rings: int = 0

    def control(self, controls: Controls, dt: float) -> None:
        self.facing = turned(self.facing, controls.pitch * 1.4 * dt, controls.roll * 2.4 * dt)
        self.pos += quat(self.facing).get_forward() * (40 if controls.throttle else 2) * dt
        self.pos.z = max(self.pos.z, 1)


class Ring(Body):
    def step(self, dt: float) -> None:
        """Only the server runs this. Clients interpolate its rotation."""
        self.facing = turned(self.facing, 0.3 * dt, 0.5 * dt)


class Flight(tw.Game):
    send_rate = 30
    controls = Controls
    entities = (Plane, Ring)

    def on_start(self) -> None:
        for _ in range(14):
            self.place(self.world.spawn(Ring()))

    def place(self, ring: Ring) -> None:
        across, along, up = (self.random.random() for _ in range(3))
        ring.teleport(pos=Vec3(200 * across - 100, 90 + 220 * along, 12 + 50 * up))

    def on_join(self, player: tw.Player) -> None:
        self.world.spawn(Plane(pos=Vec3(player.id % 4 * 7, player.id % 4 * -8, 25)), owner=player)

    def step(self, dt: float) -> None:
        for plane in self.world.all(Plane):
            for ring in self.world.all(Ring):
                if (plane.pos - ring.pos).length() < RING_RADIUS:
                    plane.rings += 1
                    self.place(ring)


class Window(ShowBase):
    def __init__(self, client: tw.Client[Flight]) -> None:
        super().__init__()
        self.client = client
        self.models: dict[int, Any] = {}
        self.score = OnscreenText(parent=self.a2dTopRight, pos=(-0.25, -0.1), fg=(1, 1, 1, 1))
        self.set_background_color(0.07, 0.1, 0.2)
        self.disable_mouse()
        self.camLens.set_fov(70)
        grid = LineSegs()
        grid.set_color(0.2, 0.3, 0.5, 1)
        for at in range(-600, 601, 30):
            for start, end in (((at, -600), (at, 600)), ((-600, at), (600, at))):
                grid.move_to(*start, 0)
                grid.draw_to(*end, 0)
        self.render.attach_new_node(grid.create()).set_light_off()
        for light, brightness in ((AmbientLight("sky"), 0.45), (DirectionalLight("sun"), 0.8)):
            light.set_color((brightness, brightness, brightness, 1))
            (node := self.render.attach_new_node(light)).set_hpr(-30, -50, 0)
            self.render.set_light(node)
        self.task_mgr.add(self.frame, "frame")

    def frame(self, task: Any) -> Any:
        held, client = self.mouseWatcherNode.is_button_down, self.client
        pitch = held(KeyboardButton.down()) - held(KeyboardButton.up())
        roll = held(KeyboardButton.right()) - held(KeyboardButton.left())
        client.update(Controls(pitch=pitch, roll=roll, throttle=held(KeyboardButton.space())))
        for event in client.events:
            if isinstance(event, tw.Spawned):
                self.models[event.entity.id] = self.model_for(event.entity)
            elif isinstance(event, tw.Despawned):
                self.models.pop(event.entity.id).remove_node()
        for body in client.view.all(Body):
            self.models[body.id].set_pos_quat(body.pos, quat(body.facing))
            if isinstance(body, Plane) and body.owner is client.player:
                self.score.text = f"Rings: {body.rings}"
        tw.draw_net_graph(client, self)
        return task.cont

    def model_for(self, entity: tw.Entity) -> Any:
        model, is_mine = self.render.attach_new_node("body"), entity.owner is self.client.player

        def ball(at: tuple[float, ...], size: tuple[float, ...]) -> None:
            part = self.loader.load_model("models/smiley")
            part.set_pos_hpr_scale(at, (0, 0, 0), size)
            part.reparent_to(model)

        if isinstance(entity, Plane):
            ball((0, 0, 0), (0.5, 2.4, 0.5))
            ball((0, 0.3, 0), (3, 0.7, 0.1))
            ball((0, -2, 0.1), (1.1, 0.35, 0.08))
            ball((0, -2, 0.5), (0.08, 0.35, 0.6))
            model.set_color((0.25, 0.9, 0.8, 1) if is_mine else (1, 0.5, 0.45, 1))
        else:
            for turn in (n * tw.math.tau / 14 for n in range(14)):
                at = RING_RADIUS * tw.math.cos(turn), 0, RING_RADIUS * tw.math.sin(turn)
                ball(at, (1, 1, 1))
            model.set_color(1, 0.85, 0.1, 1)
        model.set_texture_off(1)
        model.set_material_off(1)
        if is_mine:
            self.camera.reparent_to(model)
            self.camera.set_pos_hpr((0, -14, 4), (0, -5, 0))
        return model


if __name__ == "__main__":
    with tw.connect(Flight, sys.argv[1]) if sys.argv[1:] else tw.host(Flight) as client:
        Window(client).run()
