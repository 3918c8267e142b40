package shop;

import static org.junit.Assert.assertEquals;

import org.junit.Test;

public class BasketTest {
    @Test
    public void startsEmpty() {
        assertEquals(0, new Basket().total());
    }

    @Test
    public void addsAnItem() {
        assertEquals(250, new Basket().add(250, 1).total());
    }

    @Test
    public void multipliesByTheCount() {
        assertEquals(750, new Basket().add(250, 3).total());
    }

    @Test
    public void sumsItems() {
        assertEquals(350, new Basket().add(250, 1).add(100, 1).total());
    }
}
