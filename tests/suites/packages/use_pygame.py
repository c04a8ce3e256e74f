# /// script
# dependencies = ["pygame-ce"]
# ///
import os

import pygame

os.environ.update(SDL_VIDEODRIVER="dummy", SDL_AUDIODRIVER="dummy")
pygame.init()
screen = pygame.display.set_mode((120, 40))
screen.blit(pygame.font.Font(None, 30).render("Score", True, "white"), (0, 0))
print(pygame.transform.average_color(screen))
