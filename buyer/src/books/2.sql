-- Only a pool's items have a grade. Other orders had been given one too, and it was never a pass.
UPDATE orders SET outcome = NULL WHERE position = 0 AND outcome IS NOT NULL;
