"""The window. Arrow keys move, and space dashes."""

from typing import Any

from direct.showbase.ShowBase import ShowBase
from game import HEIGHT, WIDTH, CoinRush, Controls, Runner
from panda3d.core import AmbientLight, CardMaker, DirectionalLight, KeyboardButton, TextNode
from start import host_or_join

import tickwire as tw

TURQUOISE, SALMON, GOLD = (0.25, 0.9, 0.8, 1), (1, 0.5, 0.45, 1), (1, 0.85, 0, 1)


class Window(ShowBase):
    def __init__(self, client: tw.Client[CoinRush]) -> None:
        super().__init__()
        self.client, self.dash = client, False
        self.models: dict[int, Any] = {}
        self.set_background_color(0.05, 0.06, 0.1)
        self.disable_mouse()
        self.camera.set_pos(WIDTH / 2, -900, 1050)
        self.camera.look_at(WIDTH / 2, HEIGHT / 2, 0)
        floor = CardMaker("floor")
        floor.set_frame(0, WIDTH, 0, HEIGHT)
        floor.set_color(0.12, 0.15, 0.24, 1)
        self.render.attach_new_node(floor.generate()).set_p(-90)
        for light, brightness in ((AmbientLight("sky"), 0.45), (DirectionalLight("sun"), 0.7)):
            light.set_color((brightness, brightness, brightness, 1))
            (node := self.render.attach_new_node(light)).set_hpr(-30, -50, 0)
            self.render.set_light(node)
        self.accept("space", setattr, [self, "dash", True])
        self.task_mgr.add(self.frame, "frame")

    def frame(self, task: Any) -> Any:
        held = self.mouseWatcherNode.is_button_down
        dx = held(KeyboardButton.right()) - held(KeyboardButton.left())
        dy = held(KeyboardButton.up()) - held(KeyboardButton.down())
        self.client.update(Controls(dx=dx, dy=dy, dash=self.dash))
        self.dash = False

        for event in self.client.events:
            if isinstance(event, tw.Spawned):
                self.models[event.entity.id] = self.model_for(event.entity)
            elif isinstance(event, tw.Despawned):
                self.models.pop(event.entity.id).remove_node()
        for entity in self.client.view.all(tw.Entity):
            model = self.models[entity.id]
            model.set_pos(entity.x, entity.y, model.get_sz())
            if isinstance(entity, Runner):
                model.find("score").node().text = str(entity.score)
        tw.draw_net_graph(self.client, self)
        return task.cont

    def model_for(self, entity: tw.Entity) -> Any:
        model = self.loader.load_model("models/smiley")
        model.reparent_to(self.render)
        model.get_child(0).set_texture_off(1)
        model.set_material_off(1)
        model.set_color(
            TURQUOISE if entity.owner is self.client.player else SALMON if entity.owner else GOLD
        )
        model.set_scale(18 if entity.owner else 8)
        (score := TextNode("score")).align = TextNode.A_center
        label = model.attach_new_node(score)
        label.set_pos_hpr_scale((0, 0, 1.6), (0, -40, 0), (2, 2, 2))
        label.set_light_off()
        return model


if __name__ == "__main__":
    try:
        with host_or_join() as client:
            Window(client).run()
    except tw.Disconnected as error:
        raise SystemExit(f"Disconnected: {error}") from None
